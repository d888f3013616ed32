#!/bin/bash
# Usage: demo.sh MPIRUN
# Generates data under demo/, trains on two ranks and predicts, showing each command.
set -euo pipefail
cd "$(dirname "$0")/.."
set -a
# shellcheck source=/dev/null
. internal/testbed/mpi.env
set +a

show() {
	printf '\n$ %s\n' "$*" >&2
	"$@"
}

mkdir -p demo
show bin/localsgd generate --rows 100000 --dim 50 --noise 0.2 --out demo/train.svm
show bin/localsgd generate --rows 10000 --dim 50 --noise 0.2 --seed 2 --out demo/test.svm
show "$1" -n 2 bin/localsgd train demo/train.svm --test demo/test.svm --out demo/run --force
show bin/localsgd predict demo/run/model.npz demo/test.svm >demo/predictions.txt
head -n 5 demo/predictions.txt
echo "... and the rest in demo/predictions.txt"
