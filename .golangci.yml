version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, exhaustive, gocritic, intrange, misspell, nilerr, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    misspell:
      locale: UK
      mode: restricted
      ignore-rules: [funneled] # MPI_THREAD_FUNNELED
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [revive], text: dot-imports, source: mmcloughlin/avo} # so that the generator reads like assembly
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
