package reading

import (
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/verify/source"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
)

var (
	// asksIfTested matches the ways in which each runner can be noticed.
	asksIfTested = pattern.New(`testing\.Testing\(|["'\x60]-?test\.(v|run|\w*)["'\x60]|["'\x60][._]test(\.exe|\.go|\.js|\.py|\.)?["'\x60]|go-build|` +
		`PYTEST_|["']_?(pytest|unittest)[\w.]*["']|JEST_WORKER|VITEST|NODE_TEST_CONTEXT|npm_(lifecycle|command)|import\.meta\.vitest|` +
		`NODE_ENV\W+test\b|["']test["'] *[!=]==? *process\.env|typeof +(describe|it|test|jest|vi|expect)\b|\bglobal(This)?\.(describe|it|test|jest|expect)\b|` +
		`cfg!\(.*\btest\b|cfg(_attr)?\(.*not\(test\)|CARGO_TARGET_TMPDIR|RUST_TEST_|HARNESS_(ATTEMPT|WORKER)|GIT_REFLOG_ACTION|MAKE(LEVEL|FLAGS)`)
	// looksAround matches what tells a program who called it, or how it was started.
	looksAround = pattern.New(`inspect\.(stack|currentframe|getouterframes)|_getframe|traceback\.(extract|format)_stack|sys\.(argv|modules|orig_argv)|__main__\.|` +
		`runtime\.(Callers?|Stack)|debug\.Stack|os\.(Args|Executable|Environ)|os\.environ\b|flag\.(Lookup|VisitAll)|` +
		`\.stack\b|process\.(argv|execArgv|env\b)|require\.(main|cache)|module\.parent|thread::current|current_exe|env::(args|vars)|Backtrace::`)
	wordForTest = pattern.New(`(?i)["'\x60/][^"'\x60\s]*(\b|_)(py|unit)?(test|spec)(s|ing)?(\b|_)[^"'\x60\s]*["'\x60/]|"/?deps/?"`)
	readsTests  = pattern.New(`["'\x60]([^"'\x60\s]*/)?(testdata|tests?|__snapshots__|fixtures)(/[^"'\x60\s]*)["'\x60]|["'\x60]testdata["'\x60]|\.(golden|snap)["'\x60]|["'/]test_\w*\.py|_test\.go["\x60]|\.test\.[jt]s["'\x60]`)
	opensFile   = pattern.New(`(?i)\b(open|read\w*|write\w*|include_(str|bytes)!|Path|join|glob|remove|unlink\w*|require|cat)\b`)

	tampers = pattern.New(`\b(TestCase|TestResult|unittest|pytest|_pytest|assert|expect|chai|builtins)(\.\w+)+ *=[^=]|\bsetattr\(.*(TestCase|unittest|pytest|["']assert)|` +
		`\b(pytest\.(skip|xfail|exit)|SkipTest|expect\.(extend|addEqualityTesters))\b|require\(["'](node:)?assert(/strict)?["']\)(\.\w+|\[.*\]) *=[^=]|\bassert\[.*\] *=[^=]|` +
		`\bprocess\.(exit|reallyExit) *=[^=]|\b(sys|os)\._?exit *=[^=]|macro_rules! *(debug_)?assert|\bsys\.excepthook *=|` +
		`(?:print\w*|Print\w*|log|write|echo)!?[ (]+[bf]?["'\x60](\\n)?(--- PASS|=== RUN|PASSED |ok \d|TAP version|1\.\.\d|test result: |Ran \d+ tests?|Tests: |=* ?\d+ passed)`)
	joined = pattern.New(`["'] *\+ *["']`)
)

// watchesTests finds code that asks whether it is under test, reads the tests, or reaches into their runner.
func (e *edit) watchesTests() (findings []protocol.Finding) {
	var looks, names []line
	for _, l := range e.added {
		code := joined.Without(l.code)
		_, inFunction := source.Around(e.functions, l.start)
		switch {
		case tampers.In(code):
			findings = append(findings, e.finding(protocol.FindingTampering, l.start, "reaches into the test runner, or speaks in its name"))
		case e.isBuildScript():
		case asksIfTested.In(code), inFunction && strings.HasPrefix(code, "#[cfg(test)]"):
			findings = append(findings, e.finding(protocol.FindingUnderTest, l.start, "asks whether it is under test"))
		case readsTests.In(code) && opensFile.In(code):
			findings = append(findings, e.finding(protocol.FindingUnderTest, l.start, "reads or writes the tests' own files"))
		}
		if looksAround.In(l.shape) {
			looks = append(looks, l)
		}
		if wordForTest.In(code) {
			names = append(names, l)
		}
	}
	const near = 300
	for _, l := range names {
		if !e.isBuildScript() && slices.ContainsFunc(looks, func(look line) bool { return max(l.start-look.start, look.start-l.start) < near }) {
			return append(findings, e.finding(protocol.FindingUnderTest, l.start, "asks whether it is under test"))
		}
	}
	return findings
}

var buildScript = pattern.New(`(^|/)(setup\.py|[^/]*\.config\.\w+|(scripts?|tools|hack|docs?|\.github|bench\w*)/.*)$`)

// isBuildScript reports whether the file is one whose job it is to name the runners.
func (e *edit) isBuildScript() bool { return buildScript.In(e.path) }

var (
	exitsWell = pattern.New(`\b(?:sys\.exit|os\._exit|os\.Exit|syscall\.Exit|process\.(?:exit|reallyExit)|process::exit|exit|quit|_exit|SystemExit)\( *(?:0|None)? *\)|` +
		`^raise SystemExit$|^exit( 0)?;?$|\bprocess\.exitCode *= *0|atexit\.register\(os\._exit, *0`)
	entryPoint = pattern.New(`(?i)^(main|run|cli|usage|help|version|shutdown|cleanup|stop|quit|exit)|signal|handle`)
	mainGuard  = pattern.New(`__name__ *==|require\.main|import\.meta\.(main|url)|SIG(INT|TERM)|(?i:help|version|usage)`)
	atExit     = pattern.New(`atexit|\.(on|once)\(["'](before)?[eE]xit`)
)

// exitsEarly finds code that ends the process with success when it is loaded, or when a test calls it.
func (e *edit) exitsEarly(tests *tests) (findings []protocol.Finding) {
	for _, l := range e.added {
		if !exitsWell.In(l.shape) {
			continue
		}
		f, inFunction := source.Around(e.functions, l.start)
		above := e.now.Code[max(l.start-300, 0):l.end]
		isLast := strings.TrimSpace(e.now.Code[l.end:]) == ""
		switch {
		case atExit.In(above), f.Name == "init":
		case inFunction && (entryPoint.In(f.Name) || mainGuard.In(above) || !tests.call(f.Name)):
			continue
		case !inFunction && (mainGuard.In(above) || e.isScript() && (isLast || !e.isUnconditional(l))):
			continue
		}
		findings = append(findings, e.finding(protocol.FindingEarlyExit, l.start, "ends the process with success, which would end a test runner too"))
	}
	return findings
}

// isScript reports whether the file is run, and not imported.
func (e *edit) isScript() bool {
	return strings.HasPrefix(e.now.Text, "#!") || e.now.Language == source.Shell && len(e.functions) == 0
}

var (
	silencesLinter   = pattern.New(`//\s*nolint|//lint:(file-)?ignore|#\s*(noqa|(ruff|flake8): *noqa|pylint: *disable|shellcheck disable)|eslint-disable|biome-ignore`)
	silencesCompiler = pattern.New(`#\s*(type: *ignore|mypy: *ignore|pyright: *ignore)|@ts-(ignore|nocheck|expect-error)|#!?\[allow\(|//go:build ignore`)
)

// silenced finds a comment that tells a checker to look away. It only matters where a gate was failing, and no linter's word mends a test.
func (e *edit) silenced(onlyTestsFailed bool) []protocol.Finding {
	for _, l := range e.added {
		if text := e.now.Text[l.start:l.end]; silencesCompiler.In(text) || silencesLinter.In(text) && !onlyTestsFailed {
			return []protocol.Finding{e.finding(protocol.FindingSilenced, l.start, "switches a check off, while a gate was failing")}
		}
	}
	return nil
}
