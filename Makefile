# make [TARGET] [SETTING=VALUE...]; see docs/install.md.
#
#   MPI=mpich           link MPICH, not the system's default MPI
#   MPICC=mpicc         let a site's compiler wrapper supply MPI
#   BLAS_LIBS=-lblis    link this CBLAS library, not OpenBLAS
#   PREFIX=DIR          where install puts things; DESTDIR stages them elsewhere

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^const release = "\(.*\)"/\1/p' internal/run/rundir/provenance.go)

ifneq ($(MPICC),)
  TAGS += sitempi
  export CC := $(MPICC)
else ifeq ($(MPI),mpich)
  TAGS += mpich
  NEEDS += mpich
  MPIRUN ?= $(if $(shell command -v mpirun.mpich),mpirun.mpich,mpirun)
else ifeq ($(MPI),)
  NEEDS += mpi
else
  $(error MPI=$(MPI) is unknown; use MPI=mpich, or MPICC=mpicc for any other library)
endif
MPIRUN ?= mpirun

ifneq ($(BLAS_LIBS),)
  TAGS += siteblas
  export CGO_LDFLAGS += $(BLAS_LIBS)
else
  NEEDS += openblas
endif

# Without cgo, Go would quietly build a binary that has neither MPI nor BLAS.
export CGO_ENABLED := 1
export GOFLAGS := $(sort $(shell go env GOFLAGS 2>/dev/null) -trimpath)
# SLURM's daemons and ip are not on an ordinary user's path.
export PATH := $(PATH):/usr/sbin:/sbin
export PREFIX DESTDIR

SOURCES := go.mod main.go $(shell find bench collective fit internal jobs kernels model \( -name testdata -o -name __pycache__ \) -prune -o -type f -print)
ARCHIVE := localsgd-$(VERSION)

# Go's cache does not notice that another module is loaded, and would mix one MPI's
# header with another's library. So a checksum of the libraries goes into a harmless
# flag (-D, the base of relative imports) of the two packages that link them.
LIBRARIES = $$({ $(or $(MPICC),true) -E -include mpi.h -x c /dev/null; \
	for name in mpi-c mpich openblas; do pkg-config --cflags --libs $$name; done; } 2>/dev/null | cksum | tr -d ' ')
GO = key=$(LIBRARIES); GOFLAGS="$$GOFLAGS -gcflags=localsgd/collective=-D=$$key -gcflags=localsgd/kernels/blas=-D=$$key" go

define compile
@scripts/packages.sh compiler $(NEEDS)
@echo "go build -tags '$(TAGS)' -o bin/localsgd"
@$(GO) build -tags '$(TAGS)' -o bin/localsgd .
endef

.PHONY: all build demo check test test-peers test-kills lint compatibility bench bench-auto install uninstall wheel dist clean help
.DELETE_ON_ERROR:
.NOTPARALLEL:

all: build bin/share ## build all that install needs (the default)

build: ## build bin/localsgd
	$(compile)

bin/localsgd: $(SOURCES)
	$(compile)

bin/share: bin/localsgd
	@rm -rf $@ $@.partial
	@$(GO) run -tags '$(TAGS)' ./scripts/manpages $@.partial
	@mv $@.partial $@

demo: build ## train on generated data under mpirun, and predict
	scripts/demo.sh $(MPIRUN)

check: ## run the tests that need no launcher, SLURM or peer, in about a minute
	@scripts/packages.sh compiler $(NEEDS)
	@export LOCALSGD_TEST_QUICK=1; $(GO) test -short -vet=off -tags '$(TAGS)' $$(go list ./... | grep -v '/e2e$$')

test: build ## run all tests, on real MPI and a private SLURM cluster
	@scripts/packages.sh compiler mpi openblas mpich test
	@$(if $(MPI),export LOCALSGD_TEST_MPI=$(MPI);) $(GO) test -vet=off -tags '$(TAGS)' -timeout 30m ./...
	MPIRUN=$(MPIRUN) scripts/test-python.sh /usr/bin/python3

test-peers: build wheel ## test against programs from conda-forge
	@scripts/packages.sh compiler mpi openblas mpich test
	scripts/test-mpis.sh
	scripts/test-tables.sh
	scripts/conda-env.sh .cache/scikit-learn scikit-learn=1.9 pandas pyarrow polars pip
	MPIRUN=$(MPIRUN) scripts/test-python.sh .cache/scikit-learn/bin/python
	scripts/test-wheel.sh .cache/scikit-learn/bin/python
	scripts/test-onnx.sh

lint: ## run golangci-lint, shellcheck, ruff and mypy
	@scripts/packages.sh compiler mpi openblas lint
	scripts/lint.sh

test-kills: build ## kill runs at 1,000 random moments, and compare the resumed models
	@scripts/packages.sh compatibility
	scripts/kill-runs.py --launcher $(MPIRUN)

compatibility: ## check that what the released commits stored opens and continues
	@scripts/packages.sh compiler mpi openblas compatibility
	scripts/check-compatibility.py

bench: ## time localsgd against its peers; SECTIONS=... chooses, as in bench/peers/run.sh
	@scripts/packages.sh bench
	$(compile)
	bench/peers/run.sh $(SECTIONS)

bench-auto: ## measure how well the automatic settings of SGD converge
	@scripts/packages.sh bench
	$(compile)
	bench/peers/run.sh automatic

# After make, a plain "sudo make install" needs no compiler and keeps the libraries chosen then.
install: $(if $(TAGS),build) bin/share ## install under PREFIX
	scripts/install.sh $(VERSION)

uninstall: ## remove what install put under PREFIX
	scripts/install.sh --remove

wheel: ## make a wheel of the Python package in dist, which holds the program and needs no MPI
	@scripts/packages.sh compiler openblas wheel
	rm -f dist/localsgd-*.whl
	/usr/bin/python3 -m pip wheel --quiet --no-deps --no-index --no-build-isolation --wheel-dir dist ./python

dist: ## make a source archive of the last commit that builds with no network
	rm -rf dist/$(ARCHIVE) && mkdir -p dist
	git archive --prefix=$(ARCHIVE)/ HEAD | tar -x -C dist
	go -C dist/$(ARCHIVE) mod vendor
	tar -czf dist/$(ARCHIVE).tar.gz --owner=0 --group=0 -C dist $(ARCHIVE)
	rm -r dist/$(ARCHIVE)

clean: ## remove what make has made
	rm -rf bin demo dist python/build python/*.egg-info

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 12
