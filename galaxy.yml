---
namespace: kuberefit
name: kubeadm
version: 0.1.0
description: Upgrade and reconfigure running kubeadm clusters
readme: README.md
authors:
  - The kuberefit project
license:
  - Apache-2.0
repository: https://github.com/kuberefit/kuberefit
tags:
  - infrastructure
  - kubeadm
  - kubernetes
  - kubespray
  - linux
dependencies: {}
# An install from git applies this list too, and then builds the modules: the Go source has to stay.
build_ignore:
  - .*
  - "*_test.go"
  - "*/testdata"
  - Makefile
  - dist/*.tar.gz
  - dist/.*
  - dist/bench
  - dist/library
  - internal/kubetest
  - molecule
  - pyproject.toml
  - scripts
  - tests
