#!/bin/bash
# Runs shellcheck on every script, ruff and mypy on the Python, and golangci-lint on every Go module.
set -euo pipefail
cd "$(dirname "$0")/.."

find . \( -path ./vendor -o -path ./.cache -o -path ./dist -o -path ./runs \) -prune -o \
	\( -name '*.sh' -o -name '*.sbatch' -o -path ./.ci/run \) -exec shellcheck --external-sources --source-path=SCRIPTDIR {} +

scripts/lint-python.sh

version=2.12.2
tools=$PWD/.cache/golangci-lint-$version
PATH=$tools/bin:$PATH
if [[ ! -x $tools/bin/golangci-lint && $(golangci-lint version --short 2>/dev/null) != "$version" ]]; then
	echo "Installing golangci-lint $version into $tools" >&2
	# Compiling it takes minutes, so a ready build is preferred.
	micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge --no-deps "golangci-lint=$version" 2>/dev/null ||
		GOBIN=$tools/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
	hash -r
fi
for module in . kernels/simd/_gen; do
	(cd "$module" && golangci-lint run --allow-parallel-runners ./...)
done
