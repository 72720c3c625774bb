SCHEMA := ../docs/protocol.schema.json
BIN    := $(CURDIR)/node_modules/.bin
DEPS   := node_modules/.package-lock.json
CLIENT := client/dist/.built
VSIX   := ../dist/harness.vsix
TESTS  := dist/.built
WEB    := dist/web/.built

export NVIM_PROGRAM := $(or $(wildcard $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/harness-e2e/nvim/bin/nvim),nvim)

.PHONY: vscode web lint test surface clean

vscode: $(VSIX)

# The page of harness web needs no build. This is for the programs that test and measure it.
web: $(WEB)

$(DEPS): package-lock.json
	npm ci --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel error
	@touch $@

$(CLIENT): $(DEPS) $(SCHEMA) $(filter-out %/protocol.ts,$(wildcard client/*/*.ts)) client/scripts/generate.js
	cp ../LICENSE client/
	npm run --silent build --workspace client
	@touch $@

$(VSIX): $(CLIENT) vscode/package.json vscode/README.md vscode/build.js $(wildcard $(addprefix vscode/,src/* webview/* media/* e2e/*))
	mkdir -p $(@D)
	cp ../LICENSE vscode/
	npm run --silent build --workspace vscode
	cd vscode && $(BIN)/vsce package --no-dependencies --out ../$@

$(TESTS): $(CLIENT) $(wildcard surface/*.ts vscode/src/* vscode/test/*.ts)
	$(BIN)/esbuild surface/*.test.ts vscode/test/*.test.ts --bundle --platform=node --format=esm --external:typescript \
		--outdir=$(@D) --entry-names=[name] --log-level=warning
	@touch $@

$(WEB): $(CLIENT) $(wildcard web/e2e/*.ts)
	$(BIN)/esbuild web/e2e/morning.ts web/e2e/mishaps.ts web/e2e/fleet.ts web/e2e/bench.ts --bundle --platform=node --format=esm --packages=external --outdir=$(@D) --log-level=warning
	@touch $@

lint: $(CLIENT)
	set -e; for project in surface vscode vscode/webview vscode/test vscode/e2e web web/e2e; do $(BIN)/tsc -p $$project; done
	$(BIN)/eslint --max-warnings 0 .
	cd .. && $(BIN)/eslint --max-warnings 0 --config editors/web/page.eslint.js cmd/harness/internal/web/page
	@command -v luacheck >/dev/null || test -z "$$CI" || { apt-get update -qq && apt-get install -y -qq lua-check >/dev/null; }
	@if command -v luacheck >/dev/null; then cd nvim && luacheck --quiet .; else echo "luacheck is not installed: the Lua was not linted"; fi

test: $(TESTS)
	$(MAKE) --no-print-directory -C .. build
	HARNESSD=$(abspath ../bin/harnessd) node --test --test-timeout 120000 client/dist/test/*.test.js dist/*.test.js

surface: $(TESTS)
	RECORD=1 node --test dist/surface.test.js

clean:
	rm -rf node_modules dist client/dist client/src/protocol.ts vscode/dist $(VSIX)
