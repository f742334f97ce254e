"""The examples run, and reach what they set out to."""

import json
import runpy
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Runs a script in a scratch folder, and gives its variables."""
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"))


@pytest.mark.parametrize(
    ("name", "variable", "low", "high"),
    [
        ("seasonal_series", "held", 0.8, 0.98),
        ("holes_in_a_map", "held", 0.8, 0.98),
        ("tumor_screening", "recall", 0.95, 1),
        ("handwritten_digits", "accuracy", 0.98, 1),
        ("many_rows", "accuracy", 0.87, 0.91),
    ],
)
def test_the_result_is_good_and_is_drawn(example, tmp_path, name, variable, low, high):
    assert low < example(name)[variable] <= high
    assert (tmp_path / f"{name}.png").exists()


def test_the_optimization_finds_the_minimum(example):
    assert example("bayesian_optimization")["y"].min() < 0.41


def test_each_fault_raises_one_prompt_alarm(example):
    found = example("faults_in_a_sensor")
    np.testing.assert_allclose(found["starts"] - found["FAULTS"], 10, atol=10)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_model_of_a_raw_table_is_served_without_mercer(example):
    found = example("rents_from_a_raw_table")
    assert 0.8 < found["held"] < 0.98
    rows = [
        {"area": 55, "district": "Hills", "listed": "2023-05-01", "floor": 2},
        {"area": 90, "district": "harbor", "listed": "2024-02-29", "floor": None},
    ]
    # A name that is None in sys.modules cannot be imported.
    program = "import runpy, sys; sys.modules['mercer'] = None; runpy.run_path(sys.argv.pop(1))"
    command = [sys.executable, "-c", program, EXAMPLES / "serve_onnx.py", "rents.onnx", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:

        def post(body):
            connection.request("POST", "/", json.dumps(body))
            with connection.getresponse() as response:
                return response.status, json.load(response)

        try:
            connection = HTTPConnection(server.stdout.readline().strip().removeprefix("http://"))
            (status, answer), refusal = post(rows), post([{"area": "large"}])
        finally:
            server.kill()
    assert (status, refusal[0]) == (200, 400)
    np.testing.assert_allclose(answer["prediction"], found["model"].predict(pd.DataFrame(rows)))
