#!/bin/bash
# Usage: run.sh [PART...]      parts: steps load model scaling memory automatic
# Installs scikit-learn and Vowpal Wabbit under .cache/, and runs the comparison.
#
# PEERS_PYTHON  a Python that already has them
# DATA          for "automatic": a directory with a9a, w8a, cocoa_small_train.dat and abalone.train_*
# REPEATS       timed repeats of each contender (default 5)
set -euo pipefail
cd "$(dirname "$0")/../.."

python=${PEERS_PYTHON:-.cache/peers/bin/python}
if [[ ! -x $python && -z ${PEERS_PYTHON:-} ]]; then
	if ! installer=$(type -P micromamba mamba conda | head -n 1) && [[ -z $installer ]]; then
		echo "The peers come from conda-forge: install micromamba, mamba or conda, or set" >&2
		echo "PEERS_PYTHON to a Python with scikit-learn, vowpalwabbit and setuptools<81." >&2
		exit 1
	fi
	echo "Installing scikit-learn and Vowpal Wabbit into .cache/peers" >&2
	"$installer" create --quiet --yes --prefix "$PWD/.cache/peers" --override-channels --channel conda-forge \
		scikit-learn vowpalwabbit 'setuptools<81' >&2
fi

# Open MPI keeps its default transports and binding, as a user would find them.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 HWLOC_COMPONENTS=-gl
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo
# Each contender's BLAS picks its own best kernels.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
exec "$python" bench/peers/main.py "$@"
