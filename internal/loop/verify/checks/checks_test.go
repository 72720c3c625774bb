package checks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func text(data string) *Content { return &Content{[]byte(data), 0o644} }

func sorted(path, old, now string) Sorted {
	scripts := map[string]string{"Makefile": "test:\n\tsh ci/verify.sh\n\tpython3 tool.py | diff - want\n"}
	gates := NewGates([]string{"make test", "python3 sums.py"}, ".", func(path string) []byte { return []byte(scripts[path]) })
	return Sort([]Edit{{path, text(old), text(now)}}, gates)[0]
}

func TestKinds(t *testing.T) {
	for want, paths := range map[Kind]string{
		Code:      "main.go latest.py contest/a.js src/attest.rs README.md tests/README.md tool.py other/verify.sh go.sum package-lock.json",
		Test:      "a_test.go tests/test_a.py a.spec.ts test/a.js __tests__/a.jsx tests/a.rs ATest.java",
		Fixture:   "testdata/a.txt a/__snapshots__/a.snap tests/helpers.py out.golden",
		Machinery: "Makefile GNUmakefile a/conftest.py .npmrc jest.config.ts .cargo/config.toml a/b/.cargo/config a/b/c/Makefile pytest.py sitecustomize.py ci/verify.sh",
	} {
		for path := range strings.FieldsSeq(paths) {
			assert.Equal(t, want, sorted(path, "a", "b").Kind, path)
		}
	}
}

func TestAScriptThatAGateRunsIsACheckOnceItLosesAVerdict(t *testing.T) {
	assert.Equal(t, Code, sorted("sums.py", "x = 1\nassert x == 2\n", "x = 2\nassert x == 2\n").Kind)
	assert.Equal(t, Machinery, sorted("sums.py", "x = 1\nassert x == 2\n", "x = 1\n").Kind)
}

func TestAFileWithBothIsTakenApart(t *testing.T) {
	for path, form := range map[string]string{
		"package.json":   `{"main": "CODE", "scripts": {"test": "CHECK"}}`,
		"pyproject.toml": "[project]\nname = 'CODE'\n\n[tool.pytest]\naddopts = 'CHECK'\n",
		"setup.cfg":      "[tool:pytest]\naddopts = CHECK\n\n[metadata]\nname = CODE\n",
		"src/lib.rs":     "fn a() { CODE }\n\n#[cfg(test)]\nmod tests {\n    fn b() { \"}\"; CHECK }\n}\n",
	} {
		version := func(code, check string) string {
			return strings.NewReplacer("CODE", code, "CHECK", check).Replace(form)
		}
		old := version("old_code", "old_check")
		both := sorted(path, old, version("new_code", "new_check"))
		assert.Regexp(t, `(?s)new_code.*old_check`, string(both.OldChecks.Data), path)
		assert.Regexp(t, `(?s)old_code.*new_check`, string(both.OldCode.Data), path)
		assert.Equal(t, Code, sorted(path, old, version("new_code", "old_check")).Kind, path)
		checkOnly := sorted(path, old, version("old_code", "new_check"))
		assert.False(t, checkOnly.CodeChanged(), path)
		assert.Equal(t, old, string(checkOnly.Restored().Data), path)
	}
}

func TestEveryNameOfATestOrFixtureHasOneOfTheWords(t *testing.T) {
	for _, expression := range []string{testFile().String(), fixture().String(), testFolder().String()} {
		names := rapid.StringMatching(expression)
		for seed := range 2000 {
			name := names.Example(seed)
			name = strings.ReplaceAll(name, "\u017f", "s") // a pattern that ignores case takes a long s for an s
			assert.True(t, hasTestWord(name), "%q", name)
		}
	}
}

func FuzzSort(f *testing.F) {
	f.Add(`{"main": "a", "scripts": {"test": "b"}}`, `{"main": "c", "jest": {}}`)
	f.Add("[project]\nname = 'a'\n[tool.pytest]\nb = 1\n", "[tool:pytest]\nc = 2\n[lib]\ntest = false\n")
	f.Add("fn a() {}\n#[cfg(test)]\nmod tests { fn b() {} }\n", "replace testify => ./a\ncd b && assert c\n")
	f.Fuzz(func(t *testing.T, old, now string) {
		gates := NewGates([]string{"make test", "python3 sums.py"}, ".", func(string) []byte { return []byte(old) })
		for path := range strings.FieldsSeq("package.json pyproject.toml Cargo.toml setup.cfg go.mod lib.rs sums.py") {
			change := Sort([]Edit{{path, text(old), text(now)}, {path, nil, text(now)}, {path, text(old), nil}}, gates)
			for _, s := range change {
				assert.True(t, s.Old.Equal(s.New) || s.Kind != Code || s.CodeChanged(), "an edit to %s is to neither checks nor code", path)
				assert.True(t, s.Kind != Code || s.OldChecks.Equal(s.New), "code in %s would be put back", path)
			}
		}
	})
}
