#!/bin/bash
# Installs the last commit in both of the ways that docs/install.md gives, deletes the
# sources, and then trains under mpirun and runs a sweep on a private SLURM cluster.
set -Eeuo pipefail
cd "$(dirname "$0")/.."
source=$PWD
scripts/packages.sh compiler mpi openblas test wheel install-check
set -a
# shellcheck source=/dev/null
. internal/testbed/mpi.env
set +a

work=$(mktemp -d /tmp/localsgd-install.XXXXXX)
clean_up() {
	exec 3>&- # which stops the cluster
	wait
	rm -rf "$work"
}
trap clean_up EXIT
trap 'echo "check-install.sh: line $LINENO failed" >&2' ERR

# pip_install SOURCE PREFIX: installs the Python package from these sources, beside the prefix and to use its program.
pip_install() {
	LOCALSGD_BUNDLE=no /usr/bin/python3 -m pip install --quiet --no-index --no-build-isolation --no-deps --root-user-action ignore \
		--target "$2.pip" "$1/python"
	[[ -e $2.pip/localsgd/py.typed ]]
}

echo "From the archive, as on a login node: no network, the site's mpicc and BLIS"
make --silent dist
tar -xzf dist/localsgd-*.tar.gz -C "$work"
GOPROXY=off GOTOOLCHAIN=local GOMODCACHE=$work/no-modules \
	make -C "$work"/localsgd-* install PREFIX="$work/archive" MPICC=mpicc BLAS_LIBS=-lblis
grep -q BLIS <("$work/archive/bin/localsgd" version)
pip_install "$work"/localsgd-* "$work/archive"

echo "From a clone, into a prefix with a space"
git -c advice.detachedHead=false clone --quiet "file://$source" "$work/localsgd-clone"
make -C "$work/localsgd-clone" install PREFIX="$work/a clone"
pip_install "$work/localsgd-clone" "$work/a clone"
rm -r "$work"/localsgd-*

mkdir "$work/slurm"
exec 3> >(scripts/slurm-cluster.sh "$work/slurm" $((20000 + RANDOM % 10000)) >"$work/slurm.log")
until grep -qs ready "$work/slurm.log"; do
	kill -0 $!
	sleep 0.2
done
export SLURM_CONF=$work/slurm/slurm.conf
export OMPI_MCA_btl=self,tcp # the two nodes are one host, and would mix up their shared memory

use() (
	prefix=$1
	cd "$(mktemp -d "$work/user.XXXXXX")"
	eval "$(MODULEPATH=$prefix/share/modulefiles modulecmd bash load localsgd)"
	[[ $(command -v localsgd) == "$prefix/bin/localsgd" ]]
	grep -q -e --schedule <(MANWIDTH=200 man localsgd-train)
	bash -n "$prefix/share/bash-completion/completions/localsgd"
	[[ -s $LOCALSGD_JOBS/train.sbatch ]]

	localsgd generate --rows 2000 --out data.svm
	mpirun -n 2 localsgd train data.svm --test data.svm --batch 8 --step 0.1 --epochs 5 --out run
	[[ $(localsgd predict run/model.npz data.svm | wc -l) == 2000 ]]

	fit='import sys, localsgd
assert localsgd.__file__.startswith(sys.argv[1]) and len(localsgd.LocalSGDClassifier().fit("data.svm").predict("data.svm")) == 2000'
	/usr/bin/python3 -c "$fit" "$prefix/share"
	PYTHONPATH=$prefix.pip /usr/bin/python3 -c "$fit" "$prefix.pip"

	cat >grid.toml <<-END
		train = ["data.svm", "--epochs", "2", "--step", "0.05"]
		[grid]
		workers  = [1, 2]
		schedule = [64, "oneshot"]
		[slurm]
		time = "00:05:00"
		mpi  = "pmix"
	END
	localsgd sweep grid.toml --out grid --slurm
	deadline=$((SECONDS + 120))
	while [[ $(squeue --noheader) ]] && ((SECONDS < deadline)); do sleep 0.5; done
	localsgd status grid
	[[ $(grep -c ,completed, grid/results.csv) == 4 ]]
)
for prefix in "$work/archive" "$work/a clone"; do
	use "$prefix"
	make --silent uninstall PREFIX="$prefix"
	[[ -z $(find "$prefix" -type f) ]]
done
echo "Both installations work"
