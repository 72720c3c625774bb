PREFIX  ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --match 'v*' --dirty 2>/dev/null | sed 's/^v//')

TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
BENCH   ?= .

LINTER_VERSION := v2.15.0
CACHE   := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/harness-e2e
LINTER  := $(CACHE)/golangci-lint-$(LINTER_VERSION)/golangci-lint
LDFLAGS := -s -w $(if $(VERSION),-X github.com/harnessd/harness/internal/version.Number=$(VERSION))
# The race detector needs a C compiler on Linux, which a machine with only Go may lack.
RACE    ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# The packages that have code of their own for another system, but for the commands, which take minutes to compile.
ported   = $(sort $(dir $(addprefix ./,$(shell git ls-files '*_$1.go' '*_$1_test.go' ':!cmd'))))
SEED    ?= 1
STEPS   ?= 10000
FUZZTIME ?= 2m
FUZZ    ?= .
COMMITS ?= 130
DEMO_BIN ?= bin/demo
DEMO_GCFLAGS ?= -N -l -dwarf=false

.PHONY: build demo demo-fleet test soak fuzz e2e proof e2e-openclaw lint schema surface bench install dist vscode clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

# A newcomer waits for this build, so it is not optimised and leaves out harness-fleet. Unless the built-in agent is asked for,
# the tag also leaves out the model APIs' SDKs and the exporter of traces. The example's gates get the same flags,
# so that Go's library is compiled only once.
demo: QUICKLY = CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -trimpath '-gcflags=all=$(DEMO_GCFLAGS)'"
demo:
	$(QUICKLY) go build $(if $(filter harness,$(AGENT)),,-tags harnessdemo) -ldflags '$(LDFLAGS)' -o '$(DEMO_BIN)/' ./cmd/harnessd ./cmd/harness
	$(QUICKLY) AGENT='$(AGENT)' sh examples/demo/run.sh '$(DEMO_BIN)'

demo-fleet: build
	sh examples/demo/fleet.sh

test:
	go test $(RACE) ./...

soak:
	go test -count=1 -timeout 1h -v ./internal/testbed/soak -run TestSoak -seed $(SEED) -steps $(STEPS)

fuzz:
	scripts/fuzz.sh $(FUZZTIME) $(FUZZ)

e2e:
	set -e; for script in e2e/install*.sh; do $$script; done
	$(MAKE) -C editors test
	go test -tags e2e -count=1 -timeout 30m ./e2e/...

# REPOSITORIES are clones whose commits are replayed as honest work; see docs/VERIFICATION.md.
proof:
	e2e/install-runners.sh
	go test -C e2e/proof -tags e2e -count=1 -timeout 0 -stride 1 -repositories '$(abspath $(REPOSITORIES))' -commits $(COMMITS)

e2e-openclaw:
	e2e/openclaw.sh

lint: $(LINTER)
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); test -z "$$unformatted" || { echo "run gofmt -w $$unformatted"; exit 1; }
	go vet -tags e2e,openclaw ./...
	$(LINTER) run
	GOOS=windows go vet $(call ported,windows)
	GOOS=darwin go vet $(call ported,darwin)
	$(MAKE) -C editors lint

$(LINTER):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

schema:
	go test ./rpc -run TestSchema -update

surface:
	go test ./internal/testbed/surface ./cmd/harness ./cmd/harnessd -run Surface -record
	$(MAKE) -C editors surface

# PEER is the command of a bridge to measure beside ours, such as "ralph bridge". COLD=1 adds the first make demo.
bench: build
	bench/install.sh
	e2e/install-temporal.sh
	CGO_ENABLED=0 PEER='$(PEER)' COLD='$(COLD)' go test -tags e2e -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 60m ./bench

dist: build
	scripts/dist.sh "$$(bin/harnessd version | cut -d' ' -f2)" $(TARGETS)

vscode:
	$(MAKE) -C editors vscode

install: build
	mkdir -p '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/harness* '$(DESTDIR)$(PREFIX)/bin'

clean:
	rm -rf bin dist
