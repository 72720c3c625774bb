//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGuideClientIn30Lines(t *testing.T) {
	r := editorRig(t)
	example := exampleIn(t, "docs/PLUGINS.md", "python")
	require.LessOrEqual(t, strings.Count(example, "\n"), 30)
	r.Write(t, "client.py", example)

	client := r.Command("env", "python3", "client.py", "Trim the name before greeting.")
	client.Stdin = strings.NewReader("y\ny\n")
	output, err := client.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "Allow node check.js? [y/N] `greet` now ignores")
	require.Contains(t, r.Git(t, "diff"), "name.trim()")
	requireNothingLeftIn(t, r.Dir)
}

func TestGuideTypeScriptClient(t *testing.T) {
	builtExtension(t)
	r := editorRig(t)
	r.Write(t, "client.mjs", exampleIn(t, "docs/PLUGINS.md", "js"))
	scope := filepath.Join(r.Dir, "node_modules", "@harnessd")
	require.NoError(t, os.MkdirAll(scope, 0o700))
	require.NoError(t, os.Symlink(inRepository(t, "editors/client"), filepath.Join(scope, "client")))

	output, err := r.Command("node", "client.mjs", "Explain this.").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "is **named**")
}
