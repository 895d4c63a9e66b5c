---
version: "2"
run:
  allow-parallel-runners: true
linters:
  # The standard set is errcheck, govet, ineffassign, staticcheck and unused.
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    depguard:
      rules:
        binary-size:
          files: ["**/modules/*.go", "**/internal/**", "**/pkg/**", "!**/tests/**"]
          deny:
            - pkg: k8s.io/client-go/kubernetes
              desc: typed clients double the size of the binary; use internal/cluster/kube
        library:
          files: ["**/pkg/**", "!$test"]
          deny:
            - pkg: github.com/kuberefit/kuberefit/internal
              desc: imports point from modules to internal to pkg
            - pkg: os/exec
              desc: pkg runs no command
            - pkg: net/http
              desc: pkg opens no socket
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - comments
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
