"""Usage: read_table.py pyarrow|polars FILE [COLUMN...]

Prints the seconds in which that library reads a CSV or Parquet file, with the named columns as categories that have one numbering each.
"""

import sys
import time

import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

library, path, *categories = sys.argv[1:]


def with_pyarrow() -> object:
    if path.endswith(".parquet"):
        return pyarrow.parquet.read_table(path, read_dictionary=categories).unify_dictionaries()
    types = dict.fromkeys(categories, pa.dictionary(pa.int32(), pa.string()))
    return pyarrow.csv.read_csv(path, convert_options=pyarrow.csv.ConvertOptions(column_types=types)).unify_dictionaries()


def with_polars() -> object:
    # A numbering for each column is quicker than the default, which is one for all.
    types = {name: pl.Categorical(name) for name in categories}
    if path.endswith(".parquet"):
        return pl.read_parquet(path).with_columns(pl.col(name).cast(kind) for name, kind in types.items())
    return pl.read_csv(path, schema_overrides=types)


start = time.perf_counter()
table = {"pyarrow": with_pyarrow, "polars": with_polars}[library]()  # kept, so that freeing it is not timed
print(time.perf_counter() - start)
