#!/bin/bash
# Usage: packages.sh GROUP...
#
# Installs what the groups lack, on Debian and its kin, after saying so. Elsewhere,
# or without the right to install, it names what is missing and fails. It looks for
# programs and libraries rather than packages, so a loaded module counts.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

packages=() missing=()

# need WHAT PACKAGES TEST...: unless the test passes, WHAT is missing.
need() {
	local what=$1 names
	read -ra names <<<"$2"
	if ! "${@:3}" >/dev/null 2>&1; then
		missing+=("$what")
		packages+=("${names[@]}")
	fi
}
program() { need "$1" "${2:-$1}" command -v "$1"; }
library() { need "$1" "$3" pkg-config --exists "$2"; }
python_module() { need "Python's $1" "python3-$1" /usr/bin/python3 -c "import $1"; }

for group in "$@"; do
	case $group in
	compiler)
		if ! command -v go >/dev/null; then
			echo "Go 1.26 or later is needed: load its module (module load go), or get it from https://go.dev/dl/" >&2
			exit 1
		fi
		read -ra compiler <<<"${CC:-gcc}"
		if [[ ${compiler[0]} != gcc ]] && ! command -v "${compiler[0]}" >/dev/null; then
			echo "The compiler ${compiler[0]} is not on the path: load its module, or correct MPICC or CC" >&2
			exit 1
		fi
		need "a C compiler" "gcc libc6-dev" "${compiler[@]}" -E -include stdlib.h -x c /dev/null
		;;
	mpi)
		program pkg-config
		library "an MPI library" mpi-c libopenmpi-dev
		program mpirun openmpi-bin
		;;
	mpich)
		program pkg-config
		library MPICH mpich "mpich libmpich-dev"
		;;
	openblas)
		program pkg-config
		library OpenBLAS openblas libopenblas-dev
		;;
	lint)
		program shellcheck
		;;
	test)
		program mpirun.openmpi "openmpi-bin libopenmpi-dev"
		program mpirun.mpich mpich
		program slurmctld
		program slurmd
		program sbatch slurm-client
		program munged munge
		program ip iproute2
		program shellcheck
		program liblinear-train liblinear-tools
		program xz xz-utils
		program bzip2
		program zstd
		program script bsdutils
		need "an OpenMP build of OpenBLAS" libopenblas0-openmp compgen -G "/usr/lib/*/openblas-openmp/libopenblas.so.0"
		python_module numpy
		python_module scipy
		python_module sklearn
		python_module pandas
		python_module statsmodels
		python_module onnx
		need "R's mgcv" r-cran-mgcv Rscript -e 'find.package("mgcv")'
		;;
	compatibility)
		program git
		need Python python3 test -x /usr/bin/python3
		;;
	bench)
		program liblinear-train liblinear-tools
		program ip iproute2
		program vde_switch vde-switch
		program wirefilter vde-wirefilter
		python_module liblinear
		need "R's glmnet" r-cran-glmnet Rscript -e 'find.package("glmnet")'
		need "R's mgcv" r-cran-mgcv Rscript -e 'find.package("mgcv")'
		need Fashion-MNIST dataset-fashion-mnist test -d /usr/share/datasets/fashion-mnist
		python_module numpy
		python_module scipy
		;;
	wheel)
		python_module pip
		python_module setuptools
		python_module wheel
		;;
	install-check)
		program git
		program man man-db
		program modulecmd environment-modules
		need BLIS libblis-dev "${CC:-gcc}" -shared -o /dev/null -lblis
		;;
	*)
		echo "packages.sh: there is no group $group" >&2
		exit 2
		;;
	esac
done
((${#missing[@]})) || exit 0

mapfile -t packages < <(printf '%s\n' "${packages[@]}" | sort -u)
list=$(printf '%s\n' "${missing[@]}" | awk '!seen[$0]++ { printf "%s%s", separator, $0; separator = ", " }')
echo "Missing: $list." >&2

give_up() {
	cat >&2 <<-END
		$1
		  Debian, Ubuntu:  apt-get install ${packages[*]}
		  On a cluster:    module load gcc openmpi openblas   (the names vary; see module avail), then
		                   make MPICC=mpicc BLAS_LIBS=-lopenblas
		See docs/install.md for other libraries.
	END
	exit 1
}

command -v apt-get >/dev/null || give_up "This system has no apt-get, so install them yourself:"
as_root=()
if ((EUID != 0)); then
	# sudo may ask for a password only where someone is there to type it, and only
	# of an administrator: on a shared machine a failed attempt is reported.
	if command -v sudo >/dev/null && id -nG | grep -qwE 'sudo|admin|wheel' && [[ -t 0 ]]; then
		as_root=(sudo)
	elif sudo -n true 2>/dev/null; then
		as_root=(sudo -n)
	else
		give_up "Installing them needs root. Ask an administrator, or use the site's modules:"
	fi
fi

echo "Installing with ${as_root[*]:+sudo }apt-get: ${packages[*]}" >&2
apt() { "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@"; }
apt update || echo "apt-get update failed; trying the lists that are there" >&2
apt install -y --no-install-recommends "${packages[@]}" >/dev/null || give_up "apt-get failed, so install them yourself:"
