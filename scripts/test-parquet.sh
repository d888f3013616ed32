#!/bin/bash
# Has conda-forge's pyarrow write a table as CSV and as Parquet in many ways, and checks that all load alike.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/conda-env.sh .cache/pyarrow pyarrow
files=$(mktemp -d)
trap 'rm -rf "$files"' EXIT
.cache/pyarrow/bin/python internal/data/source/parquet/testdata/write.py "$files" 6000
LOCALSGD_TEST_PARQUET=$files go test -count 1 -run ParquetLoadsAsItsCSV ./internal/data/load
