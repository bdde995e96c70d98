# The module's bytes depend on the compiler, so everyone builds it with the same one.
MODULE_GO := go1.26.8
GOLANGCI_LINT := v2.15.0

LINTER := .cache/golangci-lint-$(GOLANGCI_LINT)
BUILT := host/fold.wasm server/internal/assets/fold.wasm.br server/internal/assets/static

.PHONY: all module bundle tools test race lint fresh dist bench

# Rebuilds the committed module and web bundle.
all: module bundle

module:
	GOTOOLCHAIN=$(MODULE_GO) GOOS=wasip1 GOARCH=wasm GOWASM= \
		go build -buildmode=c-shared -trimpath -buildvcs=false -ldflags='-s -w -buildid=' -o host/fold.wasm ./wasm
	chmod 644 host/fold.wasm
	go run ./server/internal/assets/pack <host/fold.wasm >server/internal/assets/fold.wasm.br

bundle: web/node_modules
	cd web && node build.mjs

web/node_modules: web/package-lock.json
	cd web && npm ci --no-audit --no-fund
	touch $@

tools: web/node_modules
	scripts/install-test-tools
	scripts/with-python true

test: tools
	scripts/with-postgres sh -c 'go test ./... && cd web && npm test'
	cd python && ../scripts/with-python python -m pytest -q
	scripts/install-test-tools --report

# The packages in which goroutines share state, and the tests that drive sockets and runs through a whole server.
RACE_PACKAGES := budget chats feed ingest lists live
race:
	scripts/with-postgres go test -race $(addprefix ./server/internal/,$(RACE_PACKAGES))
	scripts/with-postgres go test -race ./server/internal/e2e -run 'Socket|Subscri|Draft|Run'

dist:
	scripts/with-python scripts/dist

lint: $(LINTER)/golangci-lint web/node_modules
	$(LINTER)/golangci-lint run
	GOOS=wasip1 GOARCH=wasm $(LINTER)/golangci-lint run ./wasm/...
	cd web && npm run lint
	cd python && ../scripts/with-python sh -c 'ruff check && ruff format --check && mypy'

$(LINTER)/golangci-lint:
	GOBIN=$(abspath $(LINTER)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT)

fresh: all
	@test -z "$$(git status --porcelain -- $(BUILT))" || \
		{ git status --short -- $(BUILT); echo 'These built files were stale. Commit them as they are now.'; exit 1; }

# BENCH_FLAGS='-inputs DIR' measures other workflow files, and -scaled=false leaves out scale 10.
bench:
	scripts/with-postgres go test ./server/internal/bench -v -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 1h $(BENCH_FLAGS)

.PHONY: soak load

# Runs the fault tests side by side, with one seed after another. SEED=N starts from another.
SOAK ?= 5m
SEED ?= 1
soak:
	scripts/with-postgres go test ./server/internal/cluster -v -run '^TestFaults' -parallel 8 -timeout 0 -soak $(SOAK) -seed $(SEED)

# LOAD_FLAGS='-workflows 100 -subscribers 5 -rate 50' sets another size.
load:
	scripts/with-postgres go test ./server/internal/cluster -v -run '^$$' -bench . -benchtime 1x -timeout 20m $(LOAD_FLAGS)
