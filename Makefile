VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
RELEASE = freshet-$(VERSION)
BUILDFLAGS ?= -trimpath
LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2

.PHONY: demo build test test-web cross lint bench soak long dist

demo: ## Show two live views on a small issue tracker.
	go run ./cmd/freshet demo

build: ## Build bin/freshet.
	CGO_ENABLED=0 go build $(BUILDFLAGS) -ldflags '-X main.version=$(VERSION)' -o bin/freshet ./cmd/freshet

test: ## Run the tests. TESTFLAGS=-race adds the race detector.
	go test $(TESTFLAGS) ./...
	cd e2e && go test -count=1 $(TESTFLAGS) ./... # the cache cannot see the source of the programs that they build
	@test -n "$$FRESHET_POSTGRES_BIN$(wildcard /usr/lib/postgresql/*/bin/initdb)" || command -v initdb >/dev/null || echo 'Postgres is not installed, so its tests were skipped.'
	cd examples/orm && CGO_ENABLED=0 go test ./...

test-web: ## Type-check all JavaScript, and test the browser client. Needs Node.
	cd web && npm ci --no-audit --no-fund && npm run check && npm test
	cd bench/peers && npm ci --no-audit --no-fund && npm run check

cross: ## Build for macOS and Windows.
	CGO_ENABLED=0 GOOS=darwin go build ./...
	CGO_ENABLED=0 GOOS=windows go build ./...

lint: ## Run go vet and golangci-lint.
	go vet ./...
	$(LINT) run ./...
	cd e2e && CGO_ENABLED=1 go vet ./... && CGO_ENABLED=1 $(LINT) run ./...
	cd examples/orm && go vet ./... && $(LINT) run ./...

bench: ## Time the workloads beside the peers.
	go run ./bench

soak: ## Compare 100,000 generated queries, and the changes of 200,000 transactions, with SQLite.
	FRESHET_SOAK=100000 go test -count=1 -timeout=2h -v ./internal/testkit
	FRESHET_SOAK=1 go test -count=1 -timeout=2h -v -run Batches ./storage/capture

long: ## Run the long forms of all tests: crashes, stress, chaos and a million rows.
	FRESHET_LONG=1 go test -count=1 -timeout=2h -p=1 ./...
	cd e2e && FRESHET_LONG=1 go test -count=1 -timeout=2h -p=1 ./...

dist: build ## Pack the committed source and this machine's binary into dist/.
	mkdir -p dist
	git archive --prefix=$(RELEASE)/ --add-file=bin/freshet -o dist/$(RELEASE).tar.gz HEAD
