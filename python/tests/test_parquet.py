"""The command on Parquet files, as pyarrow, pandas and polars write them."""

import datetime as dt
import io
import json
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import mercer
from mercer import _native

RIDGE = "--model ridge --alpha 0.1 --gamma 0.2"


def table(text):
    return pd.read_csv(io.StringIO(text))


def flats(rng, rows):
    frame = pd.DataFrame(
        {
            "area": rng.normal(80, 20, rows),
            "rooms": pd.array(rng.integers(1, 6, rows), "Int32"),
            "view": pd.Categorical(rng.choice(["sea", "road", "park"], rows)),
            "lift": rng.random(rows) < 0.5,
        }
    )
    frame["price"] = frame.area / 50 + (frame["view"] == "sea") + rng.normal(0, 0.1, rows)
    for name in ("area", "rooms", "view", "price"):
        frame.loc[rng.random(rows) < 0.05, name] = None
    return frame


@pytest.mark.parametrize(
    "write",
    [
        lambda frame: frame.to_parquet("t.parquet"),
        lambda frame: frame.to_parquet("t.parquet", compression="zstd", row_group_size=7),
        lambda frame: frame.to_parquet("t.parquet", compression="gzip", data_page_version="2.0"),
        lambda frame: frame.to_parquet("t.parquet", compression="brotli", use_dictionary=False),
        lambda frame: frame.set_index(frame.index.to_numpy() ** 2).to_parquet("t.parquet"),
        lambda frame: pl.from_pandas(frame).write_parquet("t.parquet", compression="lz4"),
    ],
)
def test_parquet_gives_what_csv_does(write, run, rng):
    frame = flats(rng, 200)
    frame.to_csv("t.csv", index=False)
    write(frame)
    run(f"train t.csv --target price -o m {RIDGE}")
    expected, scores = run("predict m t.csv"), json.loads(run("evaluate m t.csv --json")[0])
    assert run("predict m t.parquet --memory-limit 100KB") == expected
    assert json.loads(run("evaluate m t.parquet --json")[0]) == scores
    run(f"train t.parquet --target price -o m {RIDGE}")
    assert run("predict m t.csv") == expected


def test_every_type_is_kept_as_written_and_read_as_a_number(run):
    moment = dt.datetime(1969, 12, 31, 18, 0, 0, 250000)
    days = -0.25 + 0.25 / 86400
    cases = {
        "i8": (-7, pa.int8(), "-7", -7),
        "u32": (2**32 - 1, pa.uint32(), "4294967295", 2**32 - 1),
        "i64": (2**53 + 1, pa.int64(), "9007199254740993", 2.0**53),
        "u64": (2**64 - 1, pa.uint64(), "18446744073709551615", 2.0**64),
        "f16": (np.float16(1.5), pa.float16(), "1.5", 1.5),
        "f32": (0.1, pa.float32(), "0.1", np.float32(0.1)),
        "f64": (0.1 + 0.2, pa.float64(), "0.30000000000000004", 0.1 + 0.2),
        "cents": (Decimal("-0.50"), pa.decimal128(9, 2), "-0.50", -0.5),
        "long": (Decimal(f"-{10**24}.25"), pa.decimal128(38, 2), f"-{10**24}.25", -1e24),
        "flag": (True, pa.bool_(), "true", 1),
        "date": (dt.date(1970, 2, 1), pa.date32(), "1970-02-01", 31),
        "time": (dt.time(6), pa.time32("ms"), "06:00:00", 0.25),
        "ms": (moment, pa.timestamp("ms"), "1969-12-31 18:00:00.250", days),
        "ns": (moment, pa.timestamp("ns", "UTC"), "1969-12-31 18:00:00.250", days),
        "digits": ("007", pa.string(), "007", 7),
    }
    columns = {name: pa.array([value, None], kind) for name, (value, kind, *_) in cases.items()}
    pq.write_table(pa.table(columns).slice(0, 1), "one.parquet")
    # Neighbors at distance 0 show that the numbers are these.
    numbers = np.array([[case[3] for case in cases.values()]], float)
    near = numbers * (1 + 1e-15 + 1e-12 * np.eye(len(cases)))
    model = mercer.KNeighborsRegressor(1).fit(np.r_[near, numbers], [0] * len(cases) + [1])
    model.save("m")
    assert table(run("predict m one.parquet")[0]).prediction.tolist() == [1]

    columns |= {"x": [1.0, 2.0], "id": pa.array([uuid.UUID(int=255).bytes, None], pa.uuid())}
    pq.write_table(pa.table(columns), "t.parquet")
    Path("t.csv").write_text("x,y\n1,0.5\n2,1.5\n")
    run("train t.csv --target y -o m --model knn --neighbors 1")
    first, gaps = json.loads(run(f"predict m t.parquet --json --keep id {' '.join(cases)}")[0])
    assert {name: first[name] for name in cases} == {name: case[2] for name, case in cases.items()}
    assert first["id"] == str(uuid.UUID(int=255))
    assert set(gaps.values()) == {1.5, ""}


def test_strings_are_text_and_only_nulls_are_gaps(run):
    pq.write_table(pa.table({"x": [0, 1, 2, 3], "land": ["NA", "1", None, "NA"]}), "t.parquet")
    out, err = run("train t.parquet --target land -o m --model knn --neighbors 1 --json")
    assert json.loads(out)["classes"] == ["1", "NA"]
    assert 'in row 3, column "land", the target is missing' in err


def test_a_named_index_is_no_feature_but_can_be_kept(run, rng):
    frame = flats(rng, 30).dropna().rename_axis("key").rename(index=lambda row: row * row)
    frame.to_parquet("t.parquet")
    out, err = run(f"train t.parquet --target price -o m {RIDGE} --json")
    assert json.loads(out)["columns"] == ["area", "rooms", "view", "lift"]
    assert """column "key" was the data frame's index""" in err
    assert table(run("predict m t.parquet --keep key")[0]).key.tolist() == frame.index.tolist()


def test_nested_and_binary_columns_are_refused_by_name_unless_ignored(run):
    odd = {"tags": [[1], []], "point": [{"a": 1, "b": 2}] * 2, "image": [b"\xff", b"\xfe"]}
    pq.write_table(pa.table(odd | {"x": [0, 1], "y": [0.5, 1.5]}), "t.parquet")
    train = "train t.parquet --target y -o m --model knn --neighbors 1 --ignore"
    assert 'column "tags" holds lists, maps or records' in run(f"{train} point image", 1)[1]
    assert 'column "point" holds lists, maps or records' in run(f"{train} tags image", 1)[1]
    assert 'column "image" holds binary data' in run(f"{train} tags point", 1)[1]
    run(f"{train} tags point image")
    assert_allclose(table(run("predict m t.parquet")[0]).prediction, [0.5, 1.5])
    assert 'column "tags" holds' in run("predict m t.parquet --keep tags", 1)[1]


def test_no_damaged_byte_ends_in_a_panic(run, capfd):
    columns = {"a": [1, None, 3] * 3, "y": np.arange(9) / 2}
    pq.write_table(pa.table(columns), "t.parquet", compression="none", store_schema=False)
    run("train t.parquet --target y -o m --model knn --neighbors 1")
    sound = Path("t.parquet").read_bytes()
    for at in range(5, len(sound)):
        Path("t.parquet").write_bytes(sound[:at] + b"\x01" + sound[at + 1 :])
        assert _native.command(["mercer", "predict", "m", "t.parquet"]) in (0, 1)
    assert "panicked" not in capfd.readouterr().err


def test_bad_values_and_damage_are_named(run):
    pq.write_table(pa.table({"x": [0, 1, np.inf], "y": [0.5, 1.5, 2]}), "t.parquet")
    train = "train t.parquet --target y -o m"
    assert 't.parquet: in row 3, column "x", "inf" is not finite' in run(train, 1)[1]
    Path("t.parquet").write_bytes(Path("t.parquet").read_bytes()[:-20])
    assert "t.parquet: it cannot be read as Parquet" in run(train, 1)[1]
    pq.write_table(pa.table({"x": [0.0], "y": [0.0]}).slice(0, 0), "t.parquet")
    assert "t.parquet: the table is empty" in run(train, 1)[1]
