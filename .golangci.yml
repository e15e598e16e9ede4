version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - dupl
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # Each stage imports only from the stages before it. docs/architecture.md has the order. Tests may import any stage.
    depguard:
      rules:
        format:
          files: ["${base-path}/internal/format/**", "!$test"]
          list-mode: lax
          deny:
            - &config {pkg: example.com/retrystorm/internal/config, desc: it is a later stage}
            - &strategies {pkg: example.com/retrystorm/strategies, desc: it is a later stage}
            - &engine {pkg: example.com/retrystorm/internal/engine, desc: it is a later stage}
            - &sim {pkg: example.com/retrystorm/sim, desc: it is a later stage}
            - &importer {pkg: example.com/retrystorm/internal/importer, desc: it is a later stage}
            - &evaluation {pkg: example.com/retrystorm/internal/evaluation, desc: it is a later stage}
            - &scenarios {pkg: example.com/retrystorm/scenarios, desc: it is a later stage}
            - &analysis {pkg: example.com/retrystorm/internal/analysis, desc: it is a later stage}
            - &experiment {pkg: example.com/retrystorm/experiment, desc: it is a later stage}
            - &report {pkg: example.com/retrystorm/report, desc: it is a later stage}
            - &web {pkg: example.com/retrystorm/web, desc: it is a later stage}
            - &cmd {pkg: example.com/retrystorm/cmd, desc: it is a later stage}
            - &dev {pkg: example.com/retrystorm/internal/dev, desc: it is a later stage}
        config:
          files: ["${base-path}/internal/config/**", "!$test"]
          list-mode: lax
          deny: [*strategies, *engine, *sim, *importer, *evaluation, *scenarios, *analysis, *experiment, *report, *web, *cmd, *dev]
        strategies:
          files: ["${base-path}/strategies/**", "!$test"]
          list-mode: lax
          deny: [*engine, *sim, *importer, *evaluation, *scenarios, *analysis, *experiment, *report, *web, *cmd, *dev]
        engine:
          files: ["${base-path}/internal/engine/**", "!$test"]
          list-mode: lax
          deny: [*sim, *importer, *evaluation, *scenarios, *analysis, *experiment, *report, *web, *cmd, *dev]
        sim:
          files: ["${base-path}/sim/**", "!$test"]
          list-mode: lax
          deny: [*importer, *evaluation, *scenarios, *analysis, *experiment, *report, *web, *cmd, *dev]
        importer:
          files: ["${base-path}/internal/importer/**", "!$test"]
          list-mode: lax
          deny: [*evaluation, *scenarios, *analysis, *experiment, *report, *web, *cmd, *dev]
        evaluation:
          files: ["${base-path}/internal/evaluation/**", "!$test"]
          list-mode: lax
          deny: [*scenarios, *analysis, *experiment, *report, *web, *cmd, *dev]
        scenarios:
          files: ["${base-path}/scenarios/**", "!$test"]
          list-mode: lax
          deny: [*analysis, *experiment, *report, *web, *cmd, *dev]
        analysis:
          files: ["${base-path}/internal/analysis/**", "!$test"]
          list-mode: lax
          deny: [*experiment, *report, *web, *cmd, *dev]
        experiment:
          files: ["${base-path}/experiment/**", "!$test"]
          list-mode: lax
          deny: [*report, *web, *cmd, *dev]
        report:
          files: ["${base-path}/report/**", "!$test"]
          list-mode: lax
          deny: [*web, *cmd, *dev]
        web:
          files: ["${base-path}/web/**", "!$test", "!${base-path}/web/single/**"]
          list-mode: lax
          deny: [*cmd, *dev]
        cmd:
          files: ["${base-path}/cmd/**", "!$test"]
          list-mode: lax
          deny: [*dev]
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test: {begin: false}
      benchmark: {begin: false}
      tb: {begin: false}
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-serial-runners: true
