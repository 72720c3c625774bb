package history

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/scope"
)

// Never edit this sample of version 1. It ends in a torn line.
const sample = "\n" + `{"version":1,"text":"fix\nit"}` + "\n" + `{"version":2,"text":"later"}` + "\n" + `{"version":1,"te`

func TestEachFolderKeepsItsOwnWithoutSecrets(t *testing.T) {
	at := scope.Scope{Home: t.TempDir(), Dir: "/p", Env: []string{"MY_API_KEY=sk-made-up-secret"}}
	file := Of(at)
	require.NoError(t, file.Add("first"))
	require.NoError(t, os.WriteFile(file.path, []byte(sample), 0o600))
	require.NoError(t, file.Add("use sk-made-up-secret"))
	assert.Equal(t, []string{"fix\nit", "use [redacted]"}, Of(at).Read())
	assert.Empty(t, Of(at.In("/other")).Read())
}

func TestTheOldestGoFirst(t *testing.T) {
	file := Of(scope.Scope{Home: t.TempDir(), Dir: "/p"})
	for i := range 40 {
		require.NoError(t, file.Add(fmt.Sprint(i, strings.Repeat(" ", longestEntry-2))))
	}
	texts := file.Read()
	assert.LessOrEqual(t, len(texts), largestFile/longestEntry)
	assert.Equal(t, "39", strings.TrimSpace(texts[len(texts)-1]))
}

func FuzzAnEntryIsKeptWhateverCameBefore(f *testing.F) {
	f.Add([]byte(sample))
	file := Of(scope.Scope{Home: f.TempDir(), Dir: "/p"})
	require.NoError(f, file.Add("first"))
	f.Fuzz(func(t *testing.T, stored []byte) {
		require.NoError(t, os.WriteFile(file.path, stored, 0o600))
		require.NoError(t, file.Add("last"))
		texts := file.Read()
		require.NotEmpty(t, texts)
		assert.Equal(t, "last", texts[len(texts)-1])
	})
}
