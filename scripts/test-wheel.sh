#!/bin/bash
# Usage: test-wheel.sh PYTHON
# Installs dist's wheel in a new environment outside the checkout, and uses it with no localsgd and no MPI on the path.
# The environment sees the libraries of this interpreter, so that no network is needed.
set -euo pipefail
cd "$(dirname "$0")/.."
source=$PWD
set -a
# shellcheck source=/dev/null
. internal/testbed/mpi.env
set +a
unset LOCALSGD PYTHONPATH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$1" -m venv --system-site-packages --without-pip "$work/env"
"$work/env/bin/python" -m pip install --quiet --no-index --root-user-action ignore --find-links dist localsgd
cp python/tests/installed.py "$work"
cd "$work"
PATH=$work/env/bin python installed.py alone
PATH=$source/bin:$PATH env/bin/python installed.py ranks
echo "The wheel works"
