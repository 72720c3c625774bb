package replica

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRedirect(f *testing.F) {
	f.Add("PYTHONPATH=/my/p:/my/p/src pytest /my/p2 ./my/p", "p")
	f.Add("#!/my/caf\xe9/bin/python", "caf\xe9")
	f.Add("/my/(a)/my/(a) '/my/(a)'", "(a)")
	f.Fuzz(func(t *testing.T, text, name string) {
		r := &Replica{Original: Original{Root: "/my/" + name}, Copy: "/$1/copy"}
		if redirected := r.Redirect(text); !strings.Contains(text, r.Copy) && !strings.Contains(name, "/") {
			require.Equal(t, text, strings.ReplaceAll(redirected, r.Copy, r.Root), "something else has changed")
		}
		require.Equal(t, r.Copy+":"+r.Copy+"/src", r.Redirect(r.Root+":"+r.Root+"/src"))
	})
}
