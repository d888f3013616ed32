#!/bin/bash
# Has conda-forge's pyarrow, pandas, polars, openpyxl and deltalake write tables in many ways, and checks that each is read as its CSV is.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/conda-env.sh .cache/tables pyarrow pandas polars openpyxl deltalake
files=$(mktemp -d)
trap 'rm -rf "$files"' EXIT
.cache/tables/bin/python internal/data/source/parquet/testdata/write.py "$files/parquet" 6000
LOCALSGD_TEST_PARQUET=$files/parquet go test -count 1 -run ParquetLoadsAsItsCSV ./internal/data/load
.cache/tables/bin/python internal/data/source/testdata/write.py "$files/tables" 3000
LOCALSGD_TEST_TABLES=$files/tables go test -count 1 -run TablesAreReadAsTheirWritersMeant ./internal/data/source
