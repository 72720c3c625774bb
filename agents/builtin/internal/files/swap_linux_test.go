package files

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/agents/builtin/internal/tooltest"
	"github.com/harnessd/harness/internal/text/fspath"
)

func TestALinkThatIsSwappedInAfterTheSandboxsCheckLeadsNowhere(t *testing.T) {
	for _, call := range []struct {
		tool, file string
		effect     tool.Effect
	}{{"Read", "in/key", tool.Reads}, {"Write", "in/key", tool.Writes}, {"Write", "in/new/file", tool.Writes}} {
		outside := tooltest.Folder(t, map[string]string{"key": "secret"})
		dir := fspath.Real(tooltest.Folder(t, map[string]string{"in/key": "harmless"}))
		tools := Tools(tool.Place{Dir: dir, Check: func(effect tool.Effect, real string) error {
			if !fspath.Within(real, dir) {
				return errors.New("hidden")
			}
			if effect == call.effect {
				require.NoError(t, os.Rename(filepath.Join(dir, "in"), filepath.Join(dir, "was")))
				require.NoError(t, os.Symlink(outside, filepath.Join(dir, "in")))
			}
			return nil
		}}, nil, false)
		result := tooltest.Run(t, tools, call.tool, args{"file_path": call.file, "content": "planted"})
		assert.Contains(t, result.Text, "has just been replaced", call)
		assert.Equal(t, "secret", contents(t, filepath.Join(outside, "key")))
		assert.NoDirExists(t, filepath.Join(outside, "new"))
	}
}
