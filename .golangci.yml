version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam, usestdlibvars]
  settings:
    # The architecture. Its layers, from the top: cmd, node, the roles, internal, pkg.
    # Each layer imports only itself and those below. Test files are exempt, since they may assemble a node.
    depguard:
      rules:
        cmd:
          list-mode: lax
          files:
            - "${base-path}/cmd/**"
            - "!$test"
          deny:
            - {pkg: github.com/sluice/sluice/test/, desc: only tests import test}
        node:
          list-mode: lax
          files:
            - "${base-path}/node/**"
            - "!$test"
          allow:
            - github.com/sluice/sluice/node
            - github.com/sluice/sluice/ingress
            - github.com/sluice/sluice/dispatcher
            - github.com/sluice/sluice/worker
            - github.com/sluice/sluice/admin
            - github.com/sluice/sluice/internal/
            - github.com/sluice/sluice/pkg/
          deny:
            - {pkg: github.com/sluice/sluice/, desc: no import runs upwards}
        ingress:
          list-mode: lax
          files:
            - "${base-path}/ingress/**"
            - "!$test"
          allow:
            - github.com/sluice/sluice/ingress
            - github.com/sluice/sluice/internal/
            - github.com/sluice/sluice/pkg/
          deny:
            - {pkg: github.com/sluice/sluice/, desc: a role imports no other role and nothing above it}
        dispatcher:
          list-mode: lax
          files:
            - "${base-path}/dispatcher/**"
            - "!$test"
          allow:
            - github.com/sluice/sluice/dispatcher
            - github.com/sluice/sluice/internal/
            - github.com/sluice/sluice/pkg/
          deny:
            - {pkg: github.com/sluice/sluice/, desc: a role imports no other role and nothing above it}
        worker:
          list-mode: lax
          files:
            - "${base-path}/worker/**"
            - "!$test"
          allow:
            - github.com/sluice/sluice/worker
            - github.com/sluice/sluice/internal/
            - github.com/sluice/sluice/pkg/
          deny:
            - {pkg: github.com/sluice/sluice/, desc: a role imports no other role and nothing above it}
        admin:
          list-mode: lax
          files:
            - "${base-path}/admin/**"
            - "!$test"
          allow:
            - github.com/sluice/sluice/admin
            - github.com/sluice/sluice/internal/
            - github.com/sluice/sluice/pkg/
          deny:
            - {pkg: github.com/sluice/sluice/, desc: a role imports no other role and nothing above it}
        internal:
          list-mode: lax
          files:
            - "${base-path}/internal/**"
            - "!$test"
          allow:
            - github.com/sluice/sluice/internal/
            - github.com/sluice/sluice/pkg/
          deny:
            - {pkg: github.com/sluice/sluice/, desc: no import runs upwards}
        # The one exception: pkg may import a few leaves of internal, which import nothing of the project.
        pkg:
          list-mode: lax
          files:
            - "${base-path}/pkg/**"
            - "!$test"
          allow:
            - github.com/sluice/sluice/pkg/
            - github.com/sluice/sluice/internal/api$
            - github.com/sluice/sluice/internal/providerkind$
            - github.com/sluice/sluice/internal/secretfile$
            - github.com/sluice/sluice/internal/suggest$
          deny:
            - {pkg: github.com/sluice/sluice/, desc: no import runs upwards}
        leaves:
          list-mode: lax
          files:
            - "${base-path}/internal/{api,providerkind,secretfile,suggest}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/sluice/sluice/, desc: pkg imports this package so it must stay a leaf}
        # Without I/O, the scheduler can be tested in simulated time.
        scheduler:
          list-mode: lax
          files:
            - "${base-path}/dispatcher/internal/{core,fair,pace,breaker,compact}/**"
            - "!$test"
          deny:
            - {pkg: github.com/nats-io/, desc: the scheduler does no I/O}
            - {pkg: net/http, desc: the scheduler does no I/O}
            - {pkg: github.com/sluice/sluice/internal/broker, desc: the scheduler does no I/O}
            - {pkg: github.com/sluice/sluice/internal/bus, desc: the scheduler does no I/O}
            - {pkg: github.com/sluice/sluice/internal/control, desc: the scheduler does no I/O}
            - {pkg: github.com/sluice/sluice/internal/spend, desc: the scheduler does no I/O}
            - {pkg: github.com/sluice/sluice/internal/store, desc: the scheduler does no I/O}
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
