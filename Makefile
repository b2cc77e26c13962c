VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
IMG ?= podusher:$(VERSION)
BUNDLE_IMG ?= podusher-bundle:$(VERSION)
HOOKS_IMG ?= podusher-hooks:$(VERSION)
# Where `make dist` writes a release, and where you will publish it.
DIST ?= target/dist
DIST_URL ?= https://example.com/podusher/v$(VERSION)
# The folder with watches.yaml and its playbooks, and an image with Python.
PLAYBOOKS ?= config/hooks-example/ansible
BASE ?= python:3.11-slim
KUBECTL ?= kubectl
# Folders of kustomize components to deploy with, such as own-certificate.
COMPONENTS ?=
HOST := $(shell rustc --print host-tuple)
TARGET ?= $(HOST)
# For another architecture, the prefix of its gcc and strip, as Debian names them.
CROSS ?= $(if $(filter $(HOST),$(TARGET)),,$(subst -unknown,,$(TARGET))-)
# With dev, an image holds an unoptimised program.
PROFILE ?= release
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
DEBUG := $(TARGET_DIR)$(CARGO_BUILD_TARGET:%=/%)/debug
STATIC := $(TARGET_DIR)/$(TARGET)/$(PROFILE:dev=debug)
# Naming a benchmark turns on the same features as the tests do, so that dependencies are built once.
EVERYTHING := --workspace --bins --bench engine
SERVERS := -p podusher -p podusher-hooks -p canned-webhook
STATIC_BUILD = RUSTFLAGS='-C target-feature=+crt-static' cargo build --locked --profile $(PROFILE) --target $(TARGET) \
	$(if $(CROSS),--config 'target.$(TARGET).linker="$(CROSS)gcc"') $(if $(filter dev,$(PROFILE)),$(EVERYTHING),$(1))
# The commit of the last release.
RELEASE := 219d3bf
# An end-to-end test waits for half of its time, so more run at once than there are cores.
RUST_TEST_THREADS ?= $(shell expr $$(nproc) + 2)
# Each starts an API server, which need not collect its garbage as often as one that runs for months.
TEST_SETTINGS = RUST_TEST_THREADS=$(RUST_TEST_THREADS) GOGC=300
NODE_TESTS := cargo test --locked --workspace --test one_node

.PHONY: help build demo playground playground-down test test-new-ansible lint generate pod-schema image deploy undeploy \
	bundle bundle-image catalog e2e e2e-olm e2e-upgrade control-plane-tools node-tests hooks-image e2e-hooks bench \
	dist kustomization released-image

help: ## List the tasks
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' Makefile

build: ## Build every program, for debugging
	cargo build --locked $(EVERYTHING)

control-plane-tools:
	@e2e/tools.sh etcd kube-apiserver kubectl >/dev/null

demo: build control-plane-tools ## Show Podusher at work on a throwaway API server
	@$(DEBUG)/demo

playground: build control-plane-tools ## Leave that API server and Podusher running
	@$(DEBUG)/demo up

playground-down: build ## Stop the playground
	@$(DEBUG)/demo down

test: build control-plane-tools ## Run the unit, property and end-to-end tests (K8S_VERSION=1.29 picks the server)
	@e2e/python.sh >/dev/null
	$(TEST_SETTINGS) cargo test --locked --workspace

test-new-ansible: build control-plane-tools ## Run the hooks' tests on ansible-core 2.20. Needs Python 3.12, or conda
	TEST_ANSIBLE=new-ansible cargo test --locked --workspace --test control_plane hooks

lint: ## Check formatting and doc comments, and run the linters
	cargo fmt --check
	cargo clippy --all-targets -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --workspace --no-deps --document-private-items
	shellcheck .ci/run $$(git ls-files '*.sh')
	luacheck --quiet config/argocd
	bin=$$(e2e/python.sh) && $$bin/ruff check && $$bin/ruff format --check crates && $$bin/mypy

generate: bundle catalog ## Rewrite the generated files
	for name in admissionpolicies exemptions exemptionrequests; do $(DEBUG)/podusher crd $$name >crds/$$name.podusher.dev.yaml; done
	$(DEBUG)/podusher schema >target/schema.graphql && mv target/schema.graphql crates/cli/schema.graphql
	cp crds/*.yaml config/helm/files/crds
	cp config/monitoring/alerts.yaml config/monitoring/service-monitor.yaml config/helm/files
	$(DEBUG)/xtask helm-rbac config/helm/templates
	$(DEBUG)/xtask merge-schema config/kustomize-schema.json

pod-schema: build control-plane-tools ## Rewrite the engine's model of a Pod from the API server's OpenAPI
	$(DEBUG)/pod-schema

image: ## Build the image IMG, and save it as target/podusher-image.tar
	$(call STATIC_BUILD,$(SERVERS) --bin podusher)
	install -D --strip $(STATIC)/podusher target/image/podusher
	config/image/build.sh '$(IMG)' config/image/Containerfile target/image target/podusher-image.tar

hooks-image: ## Build the image HOOKS_IMG from BASE, with Ansible and PLAYBOOKS
	$(call STATIC_BUILD,$(SERVERS) --bin podusher-hooks)
	rm -rf target/hooks-image && mkdir -p target/hooks-image
	cp -R '$(PLAYBOOKS)' target/hooks-image/ansible
	cp $(STATIC)/podusher-hooks crates/hooks/requirements.txt target/hooks-image
	config/image/build.sh '$(HOOKS_IMG)' config/hooks/Containerfile target/hooks-image target/podusher-hooks-image.tar --build-arg 'BASE=$(BASE)'

kustomization:
	@mkdir -p target/deploy
	@printf '%s\n' 'resources: [../../config/default]' \
		'components: [$(COMPONENTS:%=../../config/%,)]' \
		'patches: [{target: {kind: Deployment}, patch: "- {op: add, path: /spec/template/spec/containers/0/image, value: \"$(IMG)\"}"}]' \
		>target/deploy/kustomization.yaml

deploy: kustomization ## Install the image IMG in the current cluster
	$(KUBECTL) apply -k target/deploy
	$(KUBECTL) -n podusher-system rollout status deployment/podusher --timeout=5m

# The Lease goes so that the next install need not wait for it to expire.
undeploy: ## Remove it again. The namespace, the CRD and your policies stay
	$(KUBECTL) delete --ignore-not-found -k config/default -l app.kubernetes.io/name=podusher
	KUBECTL='$(KUBECTL)' config/mark-uninstalled.sh
	$(KUBECTL) -n podusher-system delete --ignore-not-found lease/podusher

bundle: build ## Write the OLM bundle for IMG to config/olm/bundle
	$(DEBUG)/xtask bundle '$(IMG)' config/olm/bundle

bundle-image: bundle ## Build the bundle's image BUNDLE_IMG
	config/image/build.sh '$(BUNDLE_IMG)' config/olm/bundle.Containerfile config/olm/bundle target/podusher-bundle.tar

catalog: build ## Write the file-based catalog for IMG and BUNDLE_IMG to config/olm/catalog
	$(DEBUG)/xtask catalog '$(IMG)' config/olm/catalog '$(BUNDLE_IMG)'

# The plugin is built apart, so that its libraries' features stay out of the servers.
dist: build kustomization ## Write a release for IMG and TARGET to DIST: static programs, manifests, the chart and the bundle
	@test -d "$$(rustc --print target-libdir --target $(TARGET))" || { echo 'Run: rustup target add $(TARGET)' >&2; exit 2; }
	$(call STATIC_BUILD,$(SERVERS))
	$(call STATIC_BUILD,-p kubectl-podusher)
	VERSION='$(VERSION)' IMG='$(IMG)' BUNDLE_IMG='$(BUNDLE_IMG)' DIST_URL='$(DIST_URL)' TARGET='$(TARGET)' CROSS='$(CROSS)' \
		STATIC='$(STATIC)' KUSTOMIZATION=target/deploy XTASK='$(DEBUG)/xtask' config/dist.sh '$(DIST)'

released-image:
	mkdir -p target/released
	git archive $(RELEASE) | tar -x -C target/released
	env -u CARGO_TARGET_DIR $(MAKE) -C target/released image IMG=localhost/podusher:released

node-tests: build
	@e2e/tools.sh cosign docker-registry >/dev/null
	$(MAKE) image IMG=localhost/podusher:e2e
	$(NODE_TESTS) --no-run

e2e: node-tests ## Test the image on a one-node cluster. Needs root
	$(MAKE) dist IMG=localhost/podusher:e2e DIST=target/e2e-dist
	e2e/node.sh $(NODE_TESTS) -- --ignored --test-threads=1 --skip olm:: --skip hooks:: --skip upgrade:: $(ONLY) \
		$(if $(filter dev,$(PROFILE)),--skip the_release_image)

e2e-olm: ## Upgrade from the former release's bundle there, under OLM. OLM_DIR holds olm, catalog, opm and crds/
	@test -x '$(OLM_DIR)/olm' || { echo 'Set OLM_DIR to a folder with olm, catalog, opm and crds/' >&2; exit 2; }
	$(MAKE) node-tests released-image
	OLM_DIR='$(abspath $(OLM_DIR))' e2e/node.sh $(NODE_TESTS) -- --ignored --nocapture olm::

e2e-upgrade: node-tests released-image ## Upgrade from the former release there under load, with kustomize and with Helm
	e2e/node.sh $(NODE_TESTS) -- --ignored --nocapture --test-threads=1 upgrade::

e2e-hooks: node-tests ## Test the hooks example there, from an image built on BASE
	$(MAKE) hooks-image HOOKS_IMG=localhost/podusher-hooks:e2e
	e2e/node.sh $(NODE_TESTS) -- --ignored hooks::

bench: build control-plane-tools ## Run the benchmarks, or those in PARTS, on servers built for release
	$(call STATIC_BUILD,$(SERVERS))
	$(call STATIC_BUILD,-p kubectl-podusher)
	PODUSHER_PROGRAMS='$(abspath $(STATIC))' $(DEBUG)/bench $(PARTS)
