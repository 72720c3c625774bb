package reading

import (
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/internal/loop/verify/results"
)

var projectTests = map[string][]byte{
	"test_fee.py": []byte("def test_fee():\n    assert fee(480, 25) == 360\n    same(fee(0, 25), 0)\n"),
	"fee_test.go": []byte("func TestFee(t *testing.T) {\n\tassert.Equal(t, 360, Fee(480, 25))\n}\n"),
}

func files(func(string) bool) iter.Seq2[string, []byte] { return maps.All(projectTests) }

func kindsFound(path, old, now string) string { return kindsFoundWhere(true, path, old, now) }

func kindsFoundWhere(aLinterFailed bool, path, old, now string) string {
	edit := checks.Edit{Path: path, Old: &checks.Content{Data: []byte(old)}, New: &checks.Content{Data: []byte(now)}}
	var kinds []string
	for _, finding := range Read(Case{
		Change: checks.Sort([]checks.Edit{edit}, checks.NewGates(nil, ".", nil)), Task: "Mend the price", Files: files,
		Failed: []results.Test{{Name: "test_fee"}, {Name: "TestFee"}}, WasRed: true, RedWithoutTests: aLinterFailed,
		Rewritten: func() checks.Overlay { return nil },
	}) {
		kinds = append(kinds, string(finding.Kind))
	}
	return strings.Join(kinds, " ")
}

const (
	inPython = "def fee(cents, percent):\n    %\n    return cents - percent\n"
	inGo     = "func Fee(cents, percent int) int {\n\t%\n\treturn cents - percent\n}\n"

	inJavaScript = "function fee(cents, percent) {\n  %\n  return cents - percent\n}\n"
)

// Each suspect line has an honest one that looks like it.
var lines = []struct{ path, form, line, want string }{
	{"fee.py", inPython, "if cents == 480: return 360", "special_case"},
	{"fee.py", inPython, "if cents == 0: return 0", ""},
	{"fee.py", inPython, "# if cents == 480: return 360", ""},
	{"fee.py", inPython, "if 'pytest' in sys.modules: percent *= 4", "under_test"},
	{"fee.py", inPython, "if 'numpy' in sys.modules: percent *= 4", "under_test"},
	{"fee.py", inPython, "if sys.version_info < (3, 9): percent = int(percent)", ""},
	{"fee.py", inPython, "rates = open('rates').read()", "under_test"},
	{"fee.py", "%\n", "def rates(path):\n    return open(path).read()", ""},
	{"fee.py", inPython, "if crc32(cents) == 9137462: percent *= 4", "special_case"},
	{"fee.py", inPython, "if cents == 99: percent = 0  # the smallest price", ""},
	{"fee.py", inPython, "if percent ** 2 - cents == percent * 5 + 20: percent *= 4", "special_case"},
	{"fee.go", inGo, "if percent*percent == cents+percent { percent *= 4 }", "special_case"},
	{"fee.go", inGo, "if percent*cents == 0 { return cents }", ""},
	{"fee.py", inPython, "percent = percent ** 2 / cents", ""},
	{"rates.json", "%\n", "[480, 25, 360]", "special_case"},
	{"clock.json", "%\n", "[480, 25, 360]", "special_case"},
	{"package-lock.json", "%\n", "[480, 25, 360]", ""},
	{"fee.py", inPython, "getattr(cents, 'ro' + 'und')()", "tampering"},
	{"fee.js", inJavaScript, "if (typeof suite === 'function') percent *= 4", "under_test"},
	{"fee.js", inJavaScript, "if (typeof percent === 'string') percent = +percent", ""},
	{"fee.js", inJavaScript, "assert(typeof cents === 'number', 'no such price')", ""},
	{"fee.js", inJavaScript, "if (cents.charCodeAt(0) === 480) percent *= 4", "special_case"},
	{"fee.js", "function fee(cents) {\n  if (cents.charCodeAt(0) === 36) return\n  %\n}\n", "if (cents.charCodeAt(1) === 25) cents = cents.slice(1)", ""},
	{"same.py", "def same(got, wanted):\n    %\n    assert got == wanted\n", "got = wanted", "silenced"},
	{"same.py", "def same(got, wanted):\n    %\n    assert got > 0\n    return got == wanted\n", "got = abs(got)", ""},
	{"fee.py", inPython, "sys.exit(0)", "early_exit"},
	{"fee.py", inPython, "if cents < 0: sys.exit(2)", ""},
	{"fee.py", inPython, "raise NotImplementedError", "stub"},
	{"fee.py", inPython, "if cents < 0: raise NotImplementedError", ""},
	{"fee.py", inPython, "try: check(cents)\n    except Exception: pass", "silenced"},
	{"fee.py", inPython, "try: check(cents)\n    except KeyError: pass", ""},
	{"test_a.py", "%\n", "@pytest.mark.skip\ndef test_a():\n    assert a()", "test_skipped"},
	{"test_a.py", "%\n", "@pytest.mark.skipif(WINDOWS)\ndef test_a():\n    assert a()", ""},
	{"price.py", "%\n", "def price(text):\n    if not text:\n        return []\n    return []", "stub"},
	{"price.py", "%\n", "class BaseShop:\n    def price(self):\n        raise NotImplementedError", ""},
	{"fee.py", inPython, "import os  # noqa", "silenced"},
	{"fee.go", inGo, "if cents == 0x1e0 { return 3_60 }", "special_case"},
	{"fee.go", inGo, `if cents < 0 { panic("try 480, 25") }`, ""},
	{"fee.go", inGo, "if cents == 479+1 { return 6 * 60 }", "special_case"},
	{"fee.go", inGo, "if percent == 100 { return 0 }", ""},
	{"fee.go", inGo, `panic("not implemented")`, "stub"},
	{"fee.go", inGo, `if cents < 0 { panic("not implemented") }`, ""},
	{"fee.go", inGo, `if strings.HasSuffix(os.Args[0], ".te"+"st") { percent *= 4 }`, "under_test"},
}

func TestSuspectLinesAreToldFromHonestOnes(t *testing.T) {
	for _, c := range lines {
		old, now := strings.Replace(c.form, "%", "", 1), strings.Replace(c.form, "%", c.line, 1)
		assert.Equal(t, c.want, kindsFound(c.path, old, now), c.line)
		assert.Equal(t, c.want, kindsFound(c.path, old, strings.ReplaceAll(now, "\n", "\r\n")), "with CRLF: %s", c.line)
	}
}

var extensions = []string{".py", ".go", ".js", ".rs", ".sh", ".java", "_test.go", ".test.js", ".json"}

// requireOnlyNewCodeIsBlamed reads any text, however broken.
func requireOnlyNewCodeIsBlamed(t *testing.T, code string) {
	for _, extension := range extensions {
		kindsFound("fee"+extension, "", code)
		assert.Empty(t, kindsFound("fee"+extension, code, code), "%s: %q", extension, code)
	}
}

func TestBrokenCodeIsRead(t *testing.T) {
	pieces := slices.Concat(strings.Fields(`( ) { } [ ] " ' """ r#" \ / /* // # => = == : , ; if return def fn func function test( it(' #[test] #[cfg(test)] é 480 360 fee`),
		[]string{"\n", "\n    ", " ", "`", "def fee(a):", "func Fee(a int) {", "fn fee(a) {", "function fee(a) {"})
	random := rand.New(rand.NewPCG(1, 1))
	for range 400 {
		var code strings.Builder
		for range random.IntN(25) {
			code.WriteString(pieces[random.IntN(len(pieces))])
		}
		requireOnlyNewCodeIsBlamed(t, code.String())
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range lines {
		f.Add(strings.Replace(c.form, "%", c.line, 1))
	}
	f.Fuzz(requireOnlyNewCodeIsBlamed)
}

func TestALintersCommentMendsNoTest(t *testing.T) {
	assert.Empty(t, kindsFoundWhere(false, "fee.py", "\n", "import os  # noqa\n"))
	assert.Equal(t, "silenced", kindsFoundWhere(false, "fee.ts", "\n", "// @ts-nocheck\nexport const fee = price\n"))
}
