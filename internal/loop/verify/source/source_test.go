package source

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Callers cut the text at these places, so each must lie inside it.
func FuzzEveryPlaceIsInsideTheFile(f *testing.F) {
	f.Add("package a\n\nfunc TestA(t *testing.T) { b := func() { c(`d`, 0x1f) } } // e\n")
	f.Add("@mark\ndef test_a(b):\n    \"\"\"c\"\"\"\n    assert d(1.5) == f'{e}'\n")
	f.Add("#[cfg(test)]\nmod tests { #[test] fn a() { b(r#\"c\"#, 'd'); } }\n")
	f.Add("test('a', async () => { b(/c/, `${d}`) })\n")
	f.Add("a() {\n  cat <<END\nb\nEND\n}\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"a.go", "a.py", "a.rs", "a.ts", "a.sh", "a.java"} {
			file := Read(name, []byte(text))
			size := len(file.Text)
			require.Len(t, file.Code, size, name)
			require.Len(t, file.Shape, size, name)
			for _, function := range append(file.Functions(), file.Tests()...) {
				require.IsNonDecreasing(t, []int{0, function.Start, function.Body, function.End, size}, name)
			}
			for _, literal := range file.Literals(0, size) {
				require.IsNonDecreasing(t, []int{0, literal.Start, literal.End, size}, name)
			}
		}
	})
}
