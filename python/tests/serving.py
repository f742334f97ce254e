"""Runs an exported model in ONNX Runtime, beside the model itself."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import mercer


def session(exported):
    """A session of the file's bytes, which must be valid and use only standard operators."""
    model = onnx.load_from_string(exported)
    onnx.checker.check_model(model, full_check=True)
    assert {each.domain for each in model.opset_import} <= {"", "ai.onnx.ml"}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported, options)


def cells(column, kind):
    if kind == "tensor(string)":
        return np.array(["" if pd.isna(cell) else str(cell) for cell in column], object)
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0)
    return (column.dt.total_seconds() if column.dtype.kind == "m" else column).to_numpy(float)


def outputs(served, X):
    inputs = served.get_inputs()
    if [each.name for each in inputs] == ["X"]:
        feed = {"X": X.toarray() if hasattr(X, "toarray") else np.asarray(X)}
    else:
        feed = {each.name: cells(X[each.name], each.type)[:, None] for each in inputs}
    names = [each.name for each in served.get_outputs()]
    return dict(zip(names, served.run(None, feed), strict=True))


def assert_same(model, X, within=1e-6):
    """The labels are the same, and the values are `within` this share of their spread."""
    served = session(mercer.to_onnx(model))
    found, wanted = outputs(served, X), model.predict(X)
    assert found["prediction"].shape == wanted.shape
    if hasattr(model, "classes_") or isinstance(model, mercer.OneClassSVM):
        assert_array_equal(found["prediction"], wanted)
    else:
        assert_allclose(found["prediction"], wanted, rtol=0, atol=within * wanted.std())
    assert ("probabilities" in found) == hasattr(model, "predict_proba")
    if "probabilities" in found:
        assert_allclose(found["probabilities"], model.predict_proba(X), rtol=0, atol=within)
    return served
