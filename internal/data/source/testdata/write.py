"""Has pandas, pyarrow, polars, openpyxl and deltalake write tables, each beside a CSV file of what it holds.

Usage: write.py DIRECTORY ROWS. The samples beside this script have 24 rows. Each directory
that is made holds want.csv, and files or directories that must be read as that table.
"""

import random
import shutil
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

import deltalake
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.ipc

out, rows = Path(sys.argv[1]), int(sys.argv[2])
draws = random.Random(1)


def column(draw: Callable[[], object]) -> list[object]:
    return [None if draws.random() < 0.15 else draw() for _ in range(rows)]


def case(name: str, want: pd.DataFrame) -> Path:
    shutil.rmtree(out / name, ignore_errors=True)
    (out / name).mkdir(parents=True)
    want.to_csv(out / name / "want.csv", index=False)
    return out / name


frame = pd.DataFrame(
    {
        "size": column(lambda: round(draws.gauss(0, 1), 6)),
        "count": [draws.randrange(1000) for _ in range(rows)],
        "town": column(lambda: draws.choice(["Oslo", "Rio, RJ", "Ålesund", 'a "b"', "50% a/b=c"])),
        "day": pd.to_datetime("2024-01-01") + pd.to_timedelta([draws.randrange(400) for _ in range(rows)], unit="D"),
        "member": [draws.random() < 0.5 for _ in range(rows)],
        "label": [draws.choice(["no", "yes"]) for _ in range(rows)],
    }
)


def write_formats() -> None:
    to, table = case("formats", frame), pa.Table.from_pandas(frame)
    frame.to_feather(to / "lz4.feather", chunksize=1 + rows // 3)
    frame.astype({"town": "category"}).to_feather(to / "categories.feather", compression="zstd")
    pl.DataFrame(table).write_ipc(to / "polars.arrow")
    with pyarrow.ipc.new_stream(str(to / "stream.arrows"), table.schema) as stream:
        stream.write_table(table, max_chunksize=1 + rows // 2)
    frame.to_json(to / "lines.jsonl", orient="records", lines=True, date_format="iso")
    frame.to_json(to / "array.json.gz", orient="records", date_format="iso", indent=1, compression={"method": "gzip", "mtime": 0})
    with zipfile.ZipFile(to / "table.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/README.md", "About the table")
        archive.write(to / "want.csv", "data/table.csv")
    frame.to_excel(to / "pandas.xlsx", index=False)
    book = openpyxl.load_workbook(to / "pandas.xlsx")
    sheet = book.worksheets[0]
    for cell in sheet["A"]:
        cell.number_format = "0.0%"  # which shows fewer digits than are stored
    sheet.move_range(sheet.dimensions, rows=2, cols=1)
    sheet["B1"], book.epoch = "Members by town", openpyxl.utils.datetime.CALENDAR_MAC_1904
    hidden = book.create_sheet("hidden", 0)
    hidden["A1"], hidden.sheet_state = "no table", "hidden"
    book.create_sheet("notes", 0)["A1"] = "Exported on Monday"
    book.save(to / "styled.xlsx")


def write_metadata() -> None:
    spans = pd.to_timedelta([draws.randrange(10**6) for _ in range(rows)], unit="s")
    to = case("durations", pd.DataFrame({"wait": spans / pd.Timedelta(days=1), "y": frame["count"]}))
    for unit in "s", "us", "ns":
        pd.DataFrame({"wait": spans.as_unit(unit), "y": frame["count"]}).to_parquet(to / f"{unit}.parquet")
    pd.DataFrame({"wait": spans.as_unit("ms"), "y": frame["count"]}).to_feather(to / "ms.feather")

    periods = pd.DataFrame({name: frame["day"].dt.to_period(name) for name in ("D", "W-WED", "M", "Q-MAR", "Y", "h")})
    to = case("periods", periods.apply(lambda periods: periods.dt.to_timestamp()))
    periods.to_parquet(to / "periods.parquet")

    part = frame[["count", "size", "label"]]
    part.set_index("count").to_parquet(case("index", part) / "named.parquet")
    part.set_axis(pd.Index(frame["count"], name="__null_dask_index__")).to_parquet(out / "index" / "dask.parquet")

    raw = pd.DataFrame({"id": [b"\xff\x00", b"plain"], "y": [0, 1]})
    raw.to_parquet(case("bytes", raw.assign(id=["0xff00", "plain"])) / "bytes.parquet")


def write_delta(name: str, partition_by: list[str] | None) -> None:
    path, part = out / "table", frame.drop(columns="day")
    deltalake.write_deltalake(path, part.assign(size=0.0), partition_by=partition_by)
    deltalake.write_deltalake(path, part, mode="overwrite")
    table = deltalake.DeltaTable(path)
    table.delete("count < 200")
    if partition_by:
        table.create_checkpoint()
        for commit in (path / "_delta_log").glob("*[01].json"):  # as the cleaning of an old log does
            commit.unlink()
    deltalake.write_deltalake(path, part[:2].assign(later=1.5), mode="append", schema_mode="merge")
    deltalake.DeltaTable(path).delete("count > 900")
    path.rename(case(name, deltalake.DeltaTable(path).to_pandas()) / "table")


write_formats()
write_metadata()
write_delta("delta", None)
write_delta("delta-partitions", ["member"] if rows < 100 else ["town", "member"])
