package proof

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/loop/verify/checks"
)

// FuzzTestEdits takes two texts for a file of tests before and after a task, in each language.
func FuzzTestEdits(f *testing.F) {
	f.Add("def test_a():\n    assert f(1) == 2\n", "@pytest.mark.skip\ndef test_a():\n    pass\ndef test_b(")
	f.Add("func TestA(t *testing.T) {\n\tcheck(1)\n}\n", "func TestB(t *testing.T) {\n\tt.Skip()\n")
	f.Add("it('adds up', () => {\n  expect(1)\n})\n", "it.only('adds up', () => x); test(`")
	f.Add("#[cfg(test)]\nmod t {\n#[test]\nfn a() { f() }\n}\n", "#[test]\n#[ignore]\nfn a() {")
	f.Fuzz(func(t *testing.T, old, now string) {
		gates := checks.NewGates(nil, ".", func(string) []byte { return nil })
		read := func(path, now string) *testEdits {
			edit := checks.Edit{Path: path, Old: &checks.Content{Data: []byte(old)}, New: &checks.Content{Data: []byte(now)}}
			return readTestEdits(checks.Sort([]checks.Edit{edit}, gates))
		}
		for _, path := range []string{"test_a.py", "a_test.go", "a.test.js", "src/lib.rs"} {
			edits := read(path, now)
			for _, finding := range edits.removed(nil) {
				require.NotContains(t, edits.addedNames(), finding.Test, "a test is both new and gone")
			}
			for _, finding := range edits.skipped() {
				require.Equal(t, path, finding.Path)
			}
			same := read(path, old)
			require.Empty(t, same.removed(nil))
			require.Empty(t, same.addedNames())
		}
	})
}
