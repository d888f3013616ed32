"""Has pyarrow write one table as CSV, and as Parquet in many ways.

Usage: write.py DIRECTORY ROWS. The samples beside this script have 40 rows.
"""

import datetime
import decimal
import random
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq

out, rows = Path(sys.argv[1]), int(sys.argv[2])
draws = random.Random(1)


def column(kind, draw, missing=0.15):
    return pa.array([None if draws.random() < missing else draw() for _ in range(rows)], kind)


def moment():
    return datetime.datetime(1960, 1, 1) + datetime.timedelta(milliseconds=draws.randrange(3 * 10**12))


def fixed(digits, places):
    return lambda: decimal.Decimal(f"{draws.randrange(-(10**digits) + 1, 10**digits)}e-{places}")


table = pa.table(
    {
        "double": column(pa.float64(), lambda: draws.gauss(0, 1)),
        "float": column(pa.float32(), lambda: draws.randrange(-999, 999) / 8),
        "small": column(pa.int8(), lambda: draws.randrange(-128, 128), missing=0),
        "long": column(pa.int64(), lambda: draws.randrange(-(2**62), 2**62)),
        "unsigned": column(pa.uint32(), lambda: draws.randrange(2**32)),
        "huge": column(pa.uint64(), lambda: draws.randrange(2**64)),
        "truth": column(pa.bool_(), lambda: draws.random() < 0.5),
        "town": column(pa.string(), lambda: draws.choice(["Oslo", "Rio, RJ", "Ålesund", 'a "b"', "Osaka"])),
        "day": column(pa.date32(), lambda: moment().date()),
        "moment": column(pa.timestamp("us"), moment),
        "clock": column(pa.time32("ms"), lambda: moment().time()),
        "price": column(pa.decimal128(9, 2), fixed(9, 2)),
        "fine": column(pa.decimal128(30, 12), fixed(30, 12)),
        "void": pa.nulls(rows),
        "label": pa.array(["no"] * (rows // 2) + ["yes"] * (rows - rows // 2)),
    }
)
same = out / "same"
same.mkdir(parents=True, exist_ok=True)
pyarrow.csv.write_csv(table, out / "table.csv")


def write(name, data=table, **options):
    pq.write_table(data, same / f"{name}.parquet", store_schema=False, write_statistics=False, **options)


pq.write_table(table, same / "default.parquet")
for codec in "none", "gzip", "brotli", "zstd", "lz4":
    write(codec, compression=codec)
write("plain", use_dictionary=False, write_page_checksum=True, compression="none")
write("pages", row_group_size=rows // 3, data_page_size=1, write_batch_size=1 + rows // 7, dictionary_pagesize_limit=40)
write("v2", data_page_version="2.0", use_dictionary=["town"], store_decimal_as_integer=True)
write("spark", version="2.4", use_deprecated_int96_timestamps=True)
encodings = {"small": "DELTA_BINARY_PACKED", "long": "DELTA_BINARY_PACKED", "town": "DELTA_BYTE_ARRAY", "fine": "DELTA_BYTE_ARRAY"}
encodings |= {"label": "DELTA_LENGTH_BYTE_ARRAY", "double": "BYTE_STREAM_SPLIT", "unsigned": "BYTE_STREAM_SPLIT", "truth": "RLE"}
write("delta", use_dictionary=False, column_encoding=encodings)
fields = [field.with_nullable(field.name not in ("small", "label")) for field in table.schema]
write("required", table.cast(pa.schema(fields)))
pyarrow.dataset.write_dataset(
    table, same / "directories", format="parquet", partitioning=["label"], partitioning_flavor="hive",
    existing_data_behavior="delete_matching", use_threads=False,
)  # fmt: skip

nested = {
    "at": [{"x": 1.5, "y": 2}, None, {"x": None, "y": 6}],
    "tags": [["a", "b"], [], None],
    "vector": [{"type": 0, "size": 9, "indices": [1], "values": [0.5]}] * 3,
    "half": pa.array([0.5, -2.0, 8.0]).cast(pa.float16()),
    "y": [0, 1, 0],
    "__index_level_0__": [7, 8, 9],
}
pq.write_table(pa.table(nested), out / "nested.parquet", store_schema=False)
