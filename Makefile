SHELL := bash
.SHELLFLAGS := -euo pipefail -c
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:

# Tools and scratch files live outside the checkout, which is also the collection that gets shipped.
KUBEREFIT_CACHE ?= $(HOME)/.cache/kuberefit
TOOLS := $(KUBEREFIT_CACHE)/tools
SCRATCH := $(KUBEREFIT_CACHE)/checkouts/$(firstword $(shell echo '$(CURDIR)' | cksum))

ANSIBLE_CORE := 2.20.3
GOLANGCI_LINT := 2.12.2
SHELLCHECK := 0.11.0
OLDER_ANSIBLE_CORES := 2.16.3 2.17.6 2.19.3
KUBERNETES_RELEASES := 1.24.3 1.25.3 1.29.4 1.30.3 1.31.4 1.32.3 1.33.4 1.34.3 1.35.12 1.36.8 1.37.3
TOOL_PATH := $(TOOLS)/ansible-$(ANSIBLE_CORE)/bin:$(TOOLS)/golangci-lint-$(GOLANGCI_LINT)/bin:$(TOOLS)/shellcheck-$(SHELLCHECK)/bin

VERSION := $(shell sed -n 's/^version: *//p' galaxy.yml)
TARBALL := dist/kuberefit-kubeadm-$(VERSION).tar.gz
GALAXY_LIMIT := 20000000
ARCHITECTURES := amd64 arm64
MODULES = $(basename $(notdir $(wildcard plugins/modules/*.py)))
COLLECTION := $(SCRATCH)/collections/ansible_collections/kuberefit/kubeadm

export KUBEREFIT_CACHE
export PATH := $(TOOL_PATH):$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(SCRATCH)/collections
# A cached finding names its file by absolute path, and is reported unfiltered once that checkout is gone.
export GOLANGCI_LINT_CACHE := $(SCRATCH)/golangci-lint
# The flags of the shipped binary, so that builds, linters and tests share compiled packages.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false

.PHONY: help env link go tools build dist lab lint lint-go lint-ansible lint-scripts \
	test test-unit test-shipping test-molecule test-cases test-contract test-ansible test-e2e test-faults test-matrix bench bench-scale demo clean

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 16

env: link ## Print the environment of these targets, for: eval "$(make env)"
	@echo "export PATH='$(TOOL_PATH)':\"\$$PATH\""
	@$(foreach name,KUBEREFIT_CACHE ANSIBLE_COLLECTIONS_PATH GOLANGCI_LINT_CACHE CGO_ENABLED GOFLAGS,echo "export $(name)='$($(name))'";)

link:
	@[ '$(COLLECTION)' -ef . ] || { mkdir -p '$(dir $(COLLECTION))'; ln -sfn '$(CURDIR)' '$(COLLECTION)'; }

go:
	@command -v go >/dev/null || { echo 'Go is not on PATH: install Go 1.26 or later.' >&2; exit 1; }

install-tool = @scripts/install-tool.sh '$(TOOLS)/$(1)' $(2)

tools: go link ## Install the pinned linters, Ansible and Kubernetes programs
	$(call install-tool,ansible-$(ANSIBLE_CORE),python=3.12 ansible-core=$(ANSIBLE_CORE) molecule=25.12.0 ansible-lint=26.3.0 ruff=0.16.9 mypy=1.20.0)
	$(call install-tool,golangci-lint-$(GOLANGCI_LINT),golangci-lint=$(GOLANGCI_LINT))
	$(call install-tool,shellcheck-$(SHELLCHECK),shellcheck=$(SHELLCHECK))
	$(call install-tool,qemu-10.2.2,qemu-execve-aarch64=10.2.2)
	$(call install-tool,etcd-3.4.16,etcd=3.4.16)
	$(call install-tool,kubernetes-1.34.3,kubernetes-server=1.34.3 kubernetes-client=1.34.3)
	$(call install-tool,kubernetes-1.33.4,kubernetes-server=1.33.4)
	$(call install-tool,kubernetes-1.30.3,kubernetes-server=1.30.3)

build: go link ## Build the modules for this machine's architecture into dist/, if the sources changed
	@python3 plugins/plugin_utils/binaries.py "$$(go env GOHOSTARCH)"

dist: tools ## Build the release tarball and the bare modules
	@python3 plugins/plugin_utils/binaries.py $(ARCHITECTURES)
	@rm -rf dist/library
	@for arch in $(ARCHITECTURES); do \
		library=dist/library/linux-$$arch; \
		mkdir -p $$library; \
		gzip -dc dist/linux-$$arch.gz >$$library/kuberefit; \
		chmod 755 $$library/kuberefit; \
		for module in $(MODULES); do ln -s kuberefit $$library/$$module; done; \
	done
	ansible-galaxy collection build --force --output-path dist
	@size=$$(wc -c <$(TARBALL)); echo "$(TARBALL): $$size bytes"; \
	[ $$size -lt $(GALAXY_LIMIT) ] || { rm $(TARBALL); echo 'Galaxy accepts only tarballs under $(GALAXY_LIMIT) bytes.' >&2; exit 1; }

lint: lint-go lint-ansible lint-scripts ## Run every linter

lint-go: tools
	golangci-lint run ./...
	cd tests && golangci-lint run --build-tags lab,shipping ./...
	@# The stand-ins have module files of their own, under other names so that the lab can embed them.
	rm -rf '$(SCRATCH)/standins' && cp -R tests/tools/standins '$(SCRATCH)/standins'
	cp tests/tools/standins.mod '$(SCRATCH)/standins/go.mod' && cp tests/tools/standins.sum '$(SCRATCH)/standins/go.sum'
	cd '$(SCRATCH)/standins' && golangci-lint run --config '$(CURDIR)/.golangci.yml' --build-tags standin ./...

lint-ansible: tools
	ansible-lint --offline

lint-scripts: tools
	ruff check --no-cache
	ruff format --no-cache --check
	mypy --cache-dir '$(SCRATCH)/mypy'
	shellcheck .ci/run scripts/*.sh plugins/modules/*.sh tests/cmd/bench/*.sh

test-unit: tools ## Run the Go tests with the race detector, some against a real API server
	CGO_ENABLED=1 go test -race ./...
	cd tests && CGO_ENABLED=1 go test -race ./...

test-shipping: dist ## Install the collection in each supported way and run it with real Ansible
	cd tests && go test -tags shipping -count 1 -timeout 20m ./shipping/

LAB := '$(SCRATCH)/lab'
TWO_CONTROL_PLANES := --layout kubespray-host-etcd --control-planes 2
# Molecule finds this file by itself only in a git checkout. Without it a scenario has no hosts, and passes.
MOLECULE := molecule --base-config .config/molecule/config.yml
lab-test = cd tests && go test -tags lab -count 1 -timeout 180m -p 1 -v

lab: tools build
	cd tests && go build -o $(LAB) ./cmd/lab

test-molecule: lab ## Upgrade a lab cluster through Molecule (needs root)
	$(LAB) run -- $(MOLECULE) test -s upgrade

test-cases: lab ## Show and fix the faults that Kubespray's users reported, through Molecule (needs root)
	$(LAB) run --control-planes 1 --workers 0 -- sh -ec '$(MOLECULE) test -s reconfigure; $(MOLECULE) test -s half_upgraded'
	$(LAB) run -- $(MOLECULE) test -s kube_vip
	$(LAB) run $(TWO_CONTROL_PLANES) --workers 0 --from 1.29.4 --via 1.30.3 --via 1.31.4 --to 1.32.3 -- \
		sh -ec 'for hop in 1.30.3 1.31.4 1.32.3; do HOP=$$hop $(MOLECULE) test -s config_api; done'
	$(LAB) run $(TWO_CONTROL_PLANES) --from 1.24.3 --to 1.25.3 -- $(MOLECULE) test -s taint_lost
	$(LAB) run $(TWO_CONTROL_PLANES) --from 1.24.3 --to 1.25.3 -- $(MOLECULE) test -s taint_kept

test-contract: lab ## Hold configurations and command lines to every real kubeadm (needs root)
	$(LAB) build $(addprefix --via ,$(KUBERNETES_RELEASES))
	KUBEREFIT_KUBEADMS='$(KUBEREFIT_CACHE)/lab/artifacts/kubernetes-*/bin/kubeadm' go test -count 1 -v ./internal/host/kubeadm ./internal/desired/inventory

test-ansible: dist ## Run the shipping tests, the playbook and the roles with each ansible-core (needs root)
	for core in $(OLDER_ANSIBLE_CORES); do \
		scripts/install-tool.sh '$(TOOLS)'/ansible-$$core python=3.12 ansible-core=$$core; \
		(cd tests && PATH='$(TOOLS)'/ansible-$$core/bin:$$PATH go test -tags shipping -count 1 -timeout 20m ./shipping/); \
	done
	$(lab-test) -run '^TestEveryAnsible' ./e2e/

test-e2e: tools build ## Run the long end-to-end tests on lab clusters (needs root)
	$(lab-test) -skip '^Test(Faults|Matrix|EveryAnsible)' ./e2e/ ./lab/...

test-faults: tools build ## Inject faults into runs on lab clusters (needs root)
	$(lab-test) -run '^TestFaults' ./e2e/

test-matrix: tools build ## Take a lab cluster from 1.29 to 1.37, hop by hop and in one run (needs root)
	$(lab-test) -run '^TestMatrix' ./e2e/

bench: tools build ## Time each job with kuberefit, bare kubeadm and, given KUBESPRAY and KUBESPRAY_ANSIBLE, Kubespray; ONLY selects (needs root)
	cd tests && go run ./cmd/bench -out '$(CURDIR)/dist/bench' -only '$(value ONLY)' -runs $(or $(RUNS),3) -kubespray '$(KUBESPRAY)' -kubespray-ansible '$(KUBESPRAY_ANSIBLE)'

bench-scale: tools build ## Measure planning, a no-change run and the window on simulated workers (needs root)
	cd tests && go run ./cmd/scale -only '$(value ONLY)'

demo: tools build ## Start a lab cluster, then preview and run an upgrade (needs root)
	cd tests && go run ./cmd/demo

test: tools lint test-unit test-shipping ## Run the linters, test-unit, test-shipping and test-molecule
ifeq ($(shell id -u),0)
	@$(MAKE) test-molecule
	@echo 'Passed: lint, test-unit, test-shipping, test-molecule.'
else
	@echo 'Passed: lint, test-unit, test-shipping. Left out, since they need root: test-molecule, and the shipping tests of become and noexec mounts.'
	@[ '$(CI)' != true ] || { echo 'Under CI nothing may be left out.' >&2; exit 1; }
endif

clean: ## Remove what was built from this checkout; the tools stay
	rm -rf dist '$(SCRATCH)'
