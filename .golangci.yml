version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, unconvert, usestdlibvars]
  settings:
    staticcheck:
      # ST1005: many messages are Salt's, capitals and all, because scripts match them.
      checks: [all, -ST1005, -ST1003, -QF1008]
    errorlint:
      errorf: false
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
