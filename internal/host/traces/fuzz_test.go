package traces

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzPairs(f *testing.F) {
	f.Add("a=1, b = two%20words,,=x,c=%zz", "Basic a+b/c==")
	f.Fuzz(func(t *testing.T, list, value string) {
		found := pairs(list + ",last=" + url.PathEscape(value))
		require.Equal(t, strings.TrimSpace(value), found["last"])
		require.NotContains(t, found, "")
	})
}
