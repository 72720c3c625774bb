package sessions_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// writing plays a turn whose prompt ends in lines such as "a.txt=text". With no text, the file is removed.
func writing(t *testing.T, dir string) contract.Play {
	return func(_ context.Context, _ agents.Host, prompt string) agents.Outcome {
		_, own, _ := strings.Cut(prompt[max(0, strings.LastIndex(prompt, "Now the user says")):], "write ")
		for _, order := range strings.Fields(own) {
			name, text, _ := strings.Cut(order, "=")
			if text == "" {
				_ = os.Remove(filepath.Join(dir, name))
			} else {
				assert.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
			}
		}
		return agents.Outcome{Text: prompt}
	}
}

// twoFolders returns a session in app that may also work in lib, and the function that reads both.
func twoFolders(t *testing.T) (*stage, func() map[string]string) {
	root := t.TempDir()
	app, lib := filepath.Join(root, "app"), filepath.Join(root, "lib")
	require.NoError(t, os.Mkdir(app, 0o700))
	require.NoError(t, os.Mkdir(lib, 0o700))
	return newStage(t, protocol.OpenParams{Cwd: app, AddDirs: []string{"../lib"}}, writing(t, app)), func() map[string]string {
		files := map[string]string{}
		paths, _ := filepath.Glob(filepath.Join(root, "*", "*"))
		for _, path := range paths {
			text, _ := os.ReadFile(path)
			name, _ := filepath.Rel(app, path)
			files[name] = string(text)
		}
		return files
	}
}

func TestARewindGivesBackTheFilesAsTheyWereAndTheWholeDiffAddsUp(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, files := twoFolders(t)
		before := map[int]map[string]string{}
		var live []int
		for range 12 {
			if len(live) > 0 && random.IntN(4) == 0 {
				keep := random.IntN(len(live))
				_, err := s.Rewind(t.Context(), protocol.RewindParams{Iteration: live[keep]})
				require.NoError(t, err)
				require.Equal(t, before[live[keep]], files(), "seed %d", seed)
				live = live[:keep]
				continue
			}
			prompt, was := "write", files()
			for range 1 + random.IntN(3) {
				prompt += fmt.Sprintf(" %s=%s", []string{"a", "b", "../lib/a", "../lib/c"}[random.IntN(4)], []string{"", "1", "22"}[random.IntN(3)])
			}
			iteration := (<-s.say(prompt)).Iteration
			before[iteration], live = was, append(live, iteration)
		}
		whole, err := s.DiffAll(t.Context())
		require.NoError(t, err)
		made := map[string]string{}
		for _, change := range whole.Changes {
			require.Nil(t, change.OldText)
			made[change.Path] = *change.NewText
			assert.Contains(t, *whole.Unified, "+++ b/"+change.Path)
		}
		require.Equal(t, files(), made, "seed %d", seed)
	}
}

func TestARewindThatWouldLoseAnEditChangesNothing(t *testing.T) {
	s, files := twoFolders(t)
	<-s.say("write a=1 ../lib/c=1")
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir(), "../lib/c"), []byte("mine"), 0o600))
	<-s.say("write a=2 b=2 ../lib/c=2")
	was := maps.Clone(files())
	_, err := s.Rewind(t.Context(), protocol.RewindParams{Iteration: 1})
	require.ErrorContains(t, err, "would be lost in ../lib/c")
	assert.Equal(t, was, files())
	assert.Equal(t, "go on", (<-s.say("go on")).Text, "the conversation is as it was")

	result, err := s.Rewind(t.Context(), protocol.RewindParams{Iteration: 2})
	require.NoError(t, err)
	assert.Equal(t, "write a=2 b=2 ../lib/c=2", result.Prompt)
	assert.Equal(t, map[string]string{"a": "1", "../lib/c": "mine"}, files())
	assert.Equal(t, []protocol.TurnUndone{{Iteration: 2, Paths: []string{"a", "b"}}, {Iteration: 2, Paths: []string{"../lib/c"}}}, contract.All[protocol.TurnUndone](s.events()))
	told := (<-s.say("again")).Text
	assert.Contains(t, told, "a=1")
	assert.NotContains(t, told, "a=2")
	assert.NotContains(t, told, "go on")
	_, err = s.Rewind(t.Context(), protocol.RewindParams{Iteration: 3})
	require.ErrorContains(t, err, "rewound already")

	_, err = s.RedoPaths(t.Context(), 2, []string{"../lib"})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"a": "1", "../lib/c": "2"}, files(), "what a rewind undid can be had back")
}

func TestAnAgentThatCanGoBackIsNotToldTheMessagesUnlessThatFails(t *testing.T) {
	s := newStage(t, protocol.OpenParams{}, func(_ context.Context, _ agents.Host, prompt string) agents.Outcome {
		return agents.Outcome{Text: prompt, Mark: "after " + prompt}
	})
	for _, prompt := range []string{"one", "two", "three"} {
		<-s.say(prompt)
	}
	_, err := s.Rewind(t.Context(), protocol.RewindParams{})
	require.NoError(t, err)
	assert.Equal(t, "four", (<-s.say("four")).Text)
	assert.Equal(t, "after two", s.puppet.Config().Mark)
	assert.True(t, s.puppet.Config().Fork)

	_, err = s.Rewind(t.Context(), protocol.RewindParams{Iteration: 2, Files: new(false)})
	require.NoError(t, err)
	s.puppet.Refuse = func(config agents.Config) bool { return config.Mark != "" }
	told := (<-s.say("five")).Text
	assert.Contains(t, told, "taking over a conversation")
	assert.Contains(t, told, "kept the files")
	assert.NotContains(t, told, "two")
	assert.Len(t, contract.All[protocol.UserMessage](s.events()), 5)
}

func TestAFolderThatHoldsTheSessionsIsRecordedInItsPlace(t *testing.T) {
	root := t.TempDir()
	app := filepath.Join(root, "app")
	require.NoError(t, os.Mkdir(app, 0o700))
	s := newStage(t, protocol.OpenParams{Cwd: app, AddDirs: []string{".", ".."}}, writing(t, app))
	assert.Equal(t, 2, (<-s.say("write a=1 ../b=1")).FilesChanged)
	undone, err := s.Undo(t.Context(), 0)
	require.NoError(t, err)
	assert.Equal(t, root, undone.Root)
	assert.Len(t, undone.Changes, 2)
	_, err = s.manager.Open(t.Context(), protocol.OpenParams{AddDirs: []string{"nowhere"}})
	require.ErrorContains(t, err, "addDirs: there is no folder")
}

func TestATurnThatWasNeverRecordedDoesNotBlockEveryLaterRewind(t *testing.T) {
	s, files := twoFolders(t)
	<-s.say("write a=1")
	take, err := s.Prompt(protocol.StepParams{Prompt: new("write never=1")})
	require.NoError(t, err)
	context.AfterFunc(s.Activity().Context(), func() { take() })
	s.Stop()
	<-s.say("write b=1")

	// A crash leaves a turn with no ending.
	require.NoError(t, s.manager.CloseSession(s.ID()))
	path := filepath.Join(s.home, "sessions", s.ID(), "turns.jsonl")
	records, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, records[:strings.LastIndex(string(records[:len(records)-1]), "\n")+1], 0o600))
	s.Session, err = s.manager.Open(t.Context(), protocol.OpenParams{Resume: s.ID()})
	require.NoError(t, err)

	_, err = s.Rewind(t.Context(), protocol.RewindParams{Iteration: 1})
	require.ErrorContains(t, err, "iteration 3 was cut short")
	_, err = s.Rewind(t.Context(), protocol.RewindParams{Iteration: 3, Files: new(false)})
	require.NoError(t, err)
	_, err = s.Rewind(t.Context(), protocol.RewindParams{Iteration: 1})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"b": "1"}, files())
}

type editor struct{ agents.Buffers }

func (editor) Write(context.Context, string, string) error { return nil }

func TestUndoLeavesAFileThatHasTheUsersUnsavedText(t *testing.T) {
	dir := t.TempDir()
	puppet := &contract.Puppet{}
	puppet.Play = func(ctx context.Context, host agents.Host, _ string) agents.Outcome {
		assert.NoError(t, puppet.Config().Buffers.Write(ctx, filepath.Join(dir, "typed"), ""))
		return writing(t, dir)(ctx, host, "write typed=mine other=1")
	}
	manager := sessions.NewManager(sessions.Options{
		Home: t.TempDir(), Dir: dir, Buffers: editor{}, Agent: func(string, string) (agents.Agent, error) { return puppet, nil },
	})
	defer manager.Close()
	session, err := manager.Open(t.Context(), protocol.OpenParams{})
	require.NoError(t, err)
	<-(&stage{Session: session, t: t}).say("go")
	undone, err := session.Undo(t.Context(), 0)
	require.NoError(t, err)
	assert.Contains(t, undone.Message, "not saved: typed")
	assert.FileExists(t, filepath.Join(dir, "typed"))
	assert.NoFileExists(t, filepath.Join(dir, "other"))
}

func TestWhatWasClearedIsNotHandedOver(t *testing.T) {
	s := newStage(t, protocol.OpenParams{}, func(_ context.Context, _ agents.Host, prompt string) agents.Outcome {
		return agents.Outcome{Text: strings.TrimPrefix(prompt, "/clear")}
	})
	for _, prompt := range []string{"secret", "/clear", "kept", "dropped"} {
		<-s.say(prompt)
	}
	_, err := s.Rewind(t.Context(), protocol.RewindParams{})
	require.NoError(t, err)
	assert.Equal(t, "/help", (<-s.say("/help")).Text, "a command stays one")
	told := (<-s.say("go on")).Text
	assert.Contains(t, told, "kept")
	assert.NotContains(t, told, "secret")
}
