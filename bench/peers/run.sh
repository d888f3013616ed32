#!/bin/bash
# Usage: run.sh [SECTION...]
# Times localsgd beside its peers; see docs/performance.md. Each section replaces its own
# part of results.json, results.md and accuracy.svg, under .cache/bench.
#
# By default:  train (or train:fashion, :clicks, :fashion10, :news20, :tall, :tokens, :lines, :folders)
#              ranks (or ranks:rounds, :two, :memory)
#              lasso hinge cv curves cores file python one-row clicklog messages round npz tables spill memory growth bytes steps shared against
# If named:    text softmax-steps link sgd-ranks automatic
#              prepare, which makes the data and optima, and searches what settings.json lacks
#
# NEWS20    the file news20.bz2 of LIBSVM's data sets; without it that case is left out
# A9A       for "cv" and "shared": the file a9a of the same data sets; without it that case is left out
# AGAINST   for "against": another build of localsgd
# DATA      for "automatic": a directory with a9a, w8a, cocoa_small_train.dat and abalone.train_*
# LOCALSGD  the build to measure (default bin/localsgd)
# REPEATS   timed repeats of a short run (default 3)
# PATIENCE  a factor on the time limits (default 1)
# QUICK     if set, a trial of the harness on small data, under .cache/bench-quick
set -euo pipefail
for name in NEWS20 A9A AGAINST LOCALSGD; do
	[[ -z ${!name:-} ]] || export "$name=$(realpath -e "${!name}")"
done
cd "$(dirname "$0")/../.."

# The fitters watch the solvers of scikit-learn and glum from inside, so those versions are fixed.
scripts/conda-env.sh .cache/peers scikit-learn=1.9 glum=3.2 vowpalwabbit 'setuptools<81' pyspark pyarrow polars openjdk=17 matplotlib-base

# Open MPI keeps its default transports and binding, as a user would find them.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 HWLOC_COMPONENTS=-gl
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo
# Each contender's BLAS picks its own best kernels.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
PATH=$PATH:/usr/sbin:/sbin
PYTHONPATH=$PWD/python exec .cache/peers/bin/python bench/peers/main.py "$@"
