VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -X github.com/sluice/sluice/internal/version.stamped=$(VERSION)
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
# Without golangci-lint on PATH, Go builds it, which takes some minutes the first time.
GOLANGCI_LINT ?= $(shell command -v golangci-lint || echo go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0)
BENCH ?= .

.PHONY: build demo precompile test test-release test-real lint chaos bench test-clients dist clean

build:
	go build -ldflags '$(LDFLAGS)' -o bin/sluice ./cmd/sluice

# The demo and the checks need no profile-guided build, debug data or optimised SDKs, which take minutes to compile.
SDK_FLAGS := -dwarf=false -N -l
CHECK_FLAGS := -pgo=off -gcflags=all=-dwarf=false '-gcflags=github.com/openai/...=$(SDK_FLAGS)' '-gcflags=github.com/anthropics/...=$(SDK_FLAGS)'
demo precompile test test-release test-real lint chaos test-clients: export GOFLAGS := $(GOFLAGS) $(CHECK_FLAGS)
# With the tests' flags, the linters reuse what those compiled.
lint: export GOFLAGS += -race

demo:
	@echo 'Compiling Sluice for the demo. The first time, Go also downloads and compiles its libraries: allow a minute or so.'
	@GOGC=400 go build -ldflags '$(LDFLAGS)' -o bin/sluice-demo ./cmd/sluice
	@bin/sluice-demo demo

# The tests that run real processes each build the binary, so it is compiled once beforehand.
precompile:
	GOGC=400 go build ./cmd/sluice ./test/proc/...
	GOGC=400 go build -race ./...

test: precompile
	go test -race -count=1 -vet=off ./...

# Compares this version with the latest release, which it builds from the git history.
test-release:
	go test -tags release -count=1 -vet=off ./test/release

# Needs llama.cpp's llama-server on PATH.
test-real:
	go test -tags real -count=1 -vet=off ./test/real

lint:
	GOGC=400 go vet -tags clients,real,release ./...
	$(GOLANGCI_LINT) run --build-tags clients,real,release ./...
	go test -count=1 -vet=off ./test/style

chaos:
	go test -count=1 -v -timeout 20m ./test/chaos -long

bench:
	go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 60m -p 1 ./test/bench ./test/providers

test-clients:
	go test -tags clients -count=1 -v -timeout 30m ./test/clients

dist:
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; out=dist/sluice-$$os-$$arch; \
		if [ $$os = windows ]; then out=$$out.exe; fi; \
		echo $$out; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -ldflags '-s -w $(LDFLAGS)' -o $$out ./cmd/sluice; \
	done

clean:
	rm -rf bin dist
