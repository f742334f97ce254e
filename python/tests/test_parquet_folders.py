"""The command on a folder of Parquet parts, as pyarrow, pandas, polars and Dask write one."""

import datetime as dt
import io
import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

RIDGE = "--model ridge --alpha 0.1 --gamma 0.2"
NEAREST = "--model knn --neighbors 1"


def write(name, **columns):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), name)


def predictions(run, line):
    return pd.read_csv(io.StringIO(run(f"predict {line}")[0])).prediction


def kept(run, folder, names):
    """The cells of these columns, as a model of the column x copies them out."""
    Path("t.csv").write_text("x,y\n1,0.5\n2,1.5\n")
    run(f"train t.csv --target y -o copier {NEAREST}")
    rows = json.loads(run(f"predict copier {folder} --json --keep {names}")[0])
    return [[row[name] for row in rows] for name in names.split()]


@pytest.fixture
def frame(rng):
    frame = pd.DataFrame({"area": rng.normal(80, 20, 120), "year": rng.choice([9, 10, 11], 120)})
    frame["town"] = rng.choice(["St. Ives/Hale", "a=b 100%", "Köln", None], 120)
    frame["price"] = frame.area / 50 + frame.year + (frame.town == "Köln")
    return frame


@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame.to_parquet("parts", partition_cols=["year", "town"]),
        lambda frame: pl.from_pandas(frame).write_parquet("parts", partition_by=["town", "year"]),
        lambda frame: dd.from_pandas(frame, npartitions=12).to_parquet("parts"),
    ],
    ids=["pyarrow", "polars", "dask"],
)
def test_a_folder_gives_what_one_file_does(save, frame, run):
    frame.to_parquet("t.parquet")
    save(frame)
    run(f"train t.parquet --target price -o whole {RIDGE}")
    summary = json.loads(run(f"train parts --target price -o m {RIDGE} --json")[0])
    assert (summary["rows"], sorted(summary["columns"])) == (120, ["area", "town", "year"])
    assert_allclose(predictions(run, "m t.parquet"), predictions(run, "whole t.parquet"), 1e-7)
    scores = [json.loads(run(f"evaluate m {name} --json")[0]) for name in ("parts", "t.parquet")]
    assert scores[0] == pytest.approx(scores[1])
    assert run("predict m parts --memory-limit 100KB") == run("predict m parts")
    for line in ("explain m parts --row 120", "report m parts -o page", "check-kernel parts"):
        run(line)


def test_parts_are_read_in_order_and_other_files_are_skipped(run):
    for number in range(12):
        write(f"parts/part.{number}.parquet", x=[number])
    write("parts/zone/000000_0", x=[12])
    write("parts/part.5a.parquet", other=pa.array([], pa.string()))
    for hidden in ("_temporary/0/part.parquet", ".part.parquet", "_common_metadata"):
        write(f"parts/{hidden}", x=[99])
    for name in ("_SUCCESS", ".part.0.parquet.crc"):
        Path("parts", name).touch()
    assert kept(run, "parts", "x") == [[str(number) for number in range(13)]]
    assert run("predict copier parts")[1].count("skipped") == 0
    Path("parts/more.csv").write_text("x\n1\n")
    assert "not Parquet are skipped, such as more.csv (1 in all)" in run("predict copier parts")[1]


def test_partition_keys_are_decoded(run):
    folders = ["k%3D=10/s=a%2Fb+c%25", "k%3D=9/s=__HIVE_DEFAULT_PARTITION__", "k%3D=9/s=%C3%A9"]
    for folder in folders:
        write(f"top=1/{folder}/part.parquet", x=[1])
    assert kept(run, "top=1", "k= s") == [["9", "9", "10"], ["é", "", "a/b+c%"]]
    assert 'there is no column "top"' in run("predict copier top=1 --keep top", 1)[1]


def test_parts_may_differ_in_the_order_and_the_types_of_their_columns(run):
    day, noon = dt.date(2021, 3, 4), dt.datetime(2021, 3, 5, 12)
    write("parts/0.parquet", x=pa.array([1], pa.int8()), s=[None], t=[day], b=[True])
    write("parts/1.parquet", b=[7], t=pa.array([noon], pa.timestamp("ns")), s=["a"], x=[2.5])
    write("parts/2.parquet", s=[np.nan], x=[None], b=[0], t=pa.array([noon], pa.timestamp("ms")))
    write("parts/3.parquet", s=pa.array(["b"]).dictionary_encode(), x=[4], b=[None], t=[None])
    assert kept(run, "parts", "x s t b") == [
        ["1", "2.5", "", "4"],
        ["", "a", "", "b"],
        ["2021-03-04 00:00:00", "2021-03-05 12:00:00", "2021-03-05 12:00:00", ""],
        ["1", "7", "0", ""],
    ]


def test_parts_that_disagree_are_named_if_the_column_is_used(run):
    write("parts/0.parquet", x=[1, 2], y=[0.5, 1.5], code=[7, 8])
    write("parts/1.parquet", x=[3, 4], y=[2.5, 3.5], code=["a", "b"], extra=[1, 2])
    train = f"train parts --target y -o m {NEAREST}"
    first, second = sorted(Path("parts").iterdir())
    cause = f'{second}: column "code" holds text, but in {first} it holds numbers'
    assert cause in run(f"{train} --ignore extra", 1)[1]
    cause = f'{first}: it has no column "extra", but {second} has'
    assert cause in run(f"{train} --ignore code", 1)[1]
    run(f"{train} --ignore code extra")
    assert_allclose(predictions(run, "m parts"), [0.5, 1.5, 2.5, 3.5])


def test_bad_input_names_the_part_and_its_row(run):
    write("parts/0.parquet", x=[0.0, 1], y=[0.5, 1.5])
    write(second := Path("parts/1.parquet"), x=[2, np.inf], y=[2.5, 3.5])
    train = f"train parts --target y {NEAREST} -o"
    assert f'{second}: in row 2, column "x", "inf" is not finite' in run(f"{train} m", 1)[1]
    assert "would overwrite the input" in run(f"{train} {second}", 2)[1]
    second.write_bytes(second.read_bytes()[:-9])
    assert f"{second}: it cannot be read as Parquet" in run(f"{train} m", 1)[1]
    Path("parts/_delta_log").mkdir()
    assert "parts: it is a Delta Lake table" in run(f"{train} m", 1)[1]
    Path("none").mkdir()
    assert "none: it is a folder with no Parquet files" in run("train none -o m", 1)[1]
    write("none/0.parquet", x=pa.array([], pa.int8()))
    assert "none: the table is empty" in run("train none -o m", 1)[1]


def test_a_folder_streams_with_a_folder_of_labels(run, rng):
    X = rng.normal(size=(12_000, 8))
    for number, rows in enumerate(np.split(X, [100, 101, 7000])):
        shop = ["1", "2", "x", "x"][number]
        write(f"parts/shop={shop}/{number}.parquet", **dict(zip("abcdefgh", rows.T, strict=True)))
    for number, rows in enumerate(np.split(X, 3)):
        write(f"labels/{number}.parquet", y=np.sin(rows[:, 0]))
    train = f"train parts --labels labels {RIDGE} --centers 12 --tol 1e-9 -o"
    assert "streamed" not in run(f"{train} whole")[1]
    assert "streamed" in run(f"{train} m --memory-limit 2MB")[1]
    assert_allclose(predictions(run, "m parts"), predictions(run, "whole parts"), atol=1e-6)


def test_a_streamed_row_of_totals_is_skipped(run, rng):
    frame = pd.DataFrame(rng.uniform(size=(12_000, 8)), columns=list("abcdefgh"))
    Path("parts").mkdir()
    frame.to_parquet("parts/0.parquet")
    frame.sum().to_frame().T.to_parquet("parts/1.parquet")
    out, err = run(f"train parts --target a {RIDGE} --centers 12 -o m --memory-limit 2MB --json")
    assert json.loads(out)["rows"] == 12_000
    assert "streamed" in err
    assert "1.parquet: in row 1, the last row holds the totals" in err
