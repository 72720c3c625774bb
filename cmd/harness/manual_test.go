package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/harnessd/harness/cmd/harness/internal/eval"
	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/host/doctor"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/skills"
	"github.com/harnessd/harness/protocol"
)

func page(t *testing.T, path string) string {
	t.Helper()
	text, err := skills.ReadText(filepath.Join("..", "..", path))
	require.NoError(t, err)
	return text
}

// examples returns the fenced blocks in that language on a page of the manual, which must have some.
func examples(t *testing.T, path, language string) (blocks []string) {
	t.Helper()
	for _, block := range regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```").FindAllStringSubmatch(page(t, path), -1) {
		if block[1] == language {
			blocks = append(blocks, block[2])
		}
	}
	require.NotEmpty(t, blocks)
	return blocks
}

// folderWith returns a new folder that holds one file.
func folderWith(t *testing.T, name, text string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	return dir
}

func serviceIn(t *testing.T, home, dir string) *local.Service {
	t.Helper()
	service := local.Start(scope.Scope{Home: home, Dir: dir, Env: os.Environ()})
	t.Cleanup(func() { assert.NoError(t, service.Close()) })
	return service
}

func TestTheManualsSettingsLoad(t *testing.T) {
	for _, path := range []string{"docs/SETTINGS.md", "docs/BUILTIN.md"} {
		home, dir := folderWith(t, "config.toml", strings.Join(examples(t, path, "toml"), "\n")), t.TempDir()
		at := scope.Scope{Home: home, Dir: dir, Env: os.Environ()}
		s, err := settings.Resolve(at).User()
		require.NoError(t, err)
		assert.Empty(t, s.Warnings)
		assert.Empty(t, doctor.Faults(t.Context(), serviceIn(t, home, dir).Service, settings.Resolve(at)))
	}

	for _, text := range slices.Concat(examples(t, "docs/LOOP.md", "toml"), examples(t, "docs/OVERNIGHT.md", "toml"), examples(t, "docs/HOSTS.md", "toml"),
		examples(t, "docs/PULL-REQUESTS.md", "toml")) {
		loop, err := settings.Resolve(scope.Scope{Dir: folderWith(t, "ralph.toml", text)}).Loop()
		require.NoError(t, err)
		assert.Empty(t, loop.Ignored)
	}
}

func TestTheManualsFilesLoad(t *testing.T) {
	dir := folderWith(t, "TODO.md", examples(t, "docs/LOOP.md", "markdown")[0])
	list, err := serviceIn(t, t.TempDir(), dir).Tasks(t.Context(), protocol.SessionParams{})
	require.NoError(t, err)
	require.Len(t, list.Tasks, 2)
	assert.Equal(t, protocol.TaskHeld, list.Tasks[1].State)

	skill, err := skills.Read(folderWith(t, skills.FileName, examples(t, "docs/BUILTIN.md", "markdown")[0]))
	require.NoError(t, err)
	assert.Contains(t, skill.Instructions("staging"), "Deploy to staging:")

	tasks, err := eval.Load([]string{folderWith(t, "double.txtar", examples(t, "docs/EVAL.md", "")[0])}, nil, eval.Options{})
	require.NoError(t, err)
	assert.Equal(t, "double(2) should be 4. Fix it.", tasks[0].Prompt)
}

func TestTheManualNamesEverySetting(t *testing.T) {
	var manual string
	for _, name := range []string{"SETTINGS", "BUILTIN", "LOOP", "OVERNIGHT", "PULL-REQUESTS", "FLEET"} {
		manual += page(t, "docs/"+name+".md")
	}
	for line := range strings.Lines(page(t, "api/settings.txt")) {
		for _, part := range strings.Split(strings.Fields(line)[1], ".") {
			assert.True(t, part == "*" || regexp.MustCompile(`\b`+part+`\b`).MatchString(manual), line)
		}
	}
}

// TestTheManualsCommandsAreUnderstood takes each as far as the point where it would act.
func TestTheManualsCommandsAreUnderstood(t *testing.T) {
	var scripts []string
	for _, path := range []string{"README.md", "docs/CLI.md", "docs/BUILTIN.md", "docs/EVAL.md", "docs/OVERNIGHT.md", "docs/HOSTS.md", "docs/REVIEW.md", "docs/PULL-REQUESTS.md", "docs/WEB.md", "docs/SETTINGS.md", "docs/SANDBOX.md"} {
		scripts = append(scripts, examples(t, path, "sh")...)
	}
	for commands := []*cobra.Command{rootCommand(&app{})}; len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		scripts = append(scripts, commands[0].Example)
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.Join(scripts, "\n")), "")
	require.NoError(t, err)
	tried := 0
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 || call.Args[0].Lit() != "harness" {
			continue
		}
		words, err := expand.Fields(nil, call.Args[1:]...)
		require.NoError(t, err)
		root := rootCommand(&app{})
		root.SetArgs(append([]string{}, words...))
		root.PersistentPreRunE = func(*cobra.Command, []string) error { return exitCode(0) }
		assert.ErrorIs(t, root.Execute(), exitCode(0), words)
		tried++
	}
	assert.Greater(t, tried, 20)
}
