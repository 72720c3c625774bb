package agents_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/claude"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/protocol"
)

// feed gives output to the grammar that agent would start with, and starts no program.
func feed(t require.TestingT, agent agents.Agent, mode protocol.PermissionMode, output string) contract.Events {
	host := &contract.Host{}
	opened, err := agent.Open(context.Background(), agents.Config{PermissionMode: mode, Dir: "/no/such/folder"}, host)
	require.NoError(t, err)
	defer opened.Close()
	c, isPlain := opened.(*cli.Conversation)
	if !isPlain {
		c = opened.(cli.Steerable).Conversation
	}
	launch, err := c.Launch(agents.Prompt{})
	require.NoError(t, err)
	turn := report.NewTurn(context.Background(), host, c.Config.Dir, map[string]bool{})
	c.Locked(func() {
		if talker, warm := launch.Grammar.(cli.Talker); warm {
			talker.Send(turn, io.Discard, agents.Prompt{})
		}
		skimmer, skims := launch.Grammar.(cli.Skimmer)
		for line := range strings.SplitSeq(output, "\n") {
			if (!skims || !skimmer.Skim(turn, []byte(line))) && json.Valid([]byte(line)) {
				launch.Grammar.Line(turn, gjson.Parse(strings.ToValidUTF8(line, "?")))
			}
		}
		if reader, reads := launch.Grammar.(cli.ExitReader); reads {
			reader.Exited(turn, 1, "")
		}
		turn.Flush()
	})
	_, err = json.Marshal(turn.Settle())
	require.NoError(t, err)
	return host.Take()
}

func FuzzEveryGrammar(f *testing.F) {
	recordings, _ := filepath.Glob("testdata/*/*.txt")
	for _, path := range recordings {
		data, err := os.ReadFile(path)
		require.NoError(f, err)
		first, _, _ := strings.Cut(string(data), "\n=")
		f.Add(strings.ReplaceAll(first[:min(len(first), 12<<10)], "\n< ", "\n"))
	}
	self, err := os.Executable()
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, output string) {
		for program, adapter := range adapters() {
			events := feed(t, adapter(agents.Runner{Argv: []string{self}, Verbatim: true}), "", output)
			if program != "opencode" { // its warm grammar is ACP, as Copilot's is, and also calls the program
				events = append(events, feed(t, adapter(agents.Runner{Argv: []string{self}}), protocol.ModeDefault, output)...)
			}
			_, err := json.Marshal(events)
			require.NoError(t, err, program)
		}
	})
}

func TestTheQuickPathReadsAnyTextAsADecoderWould(t *testing.T) {
	t.Parallel()
	agent := claude.New(agents.Runner{Argv: os.Args[:1], Verbatim: true})
	tricky := rapid.SampledFrom([]string{`"`, `\`, "\n", `"parent_tool_use_id":"`, "}}", "\u2028", "😀", "<"})
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.OneOf(rapid.String(), tricky)).Draw(t, "pieces")
		var output strings.Builder
		for _, piece := range pieces {
			output.WriteString(claudeDelta(piece) + "\n")
		}
		require.Equal(t, strings.Join(pieces, ""), feed(t, agent, "", output.String()).Text())
	})
}

// BenchmarkClaudeTextDeltas reads 200,000 lines from cat: through the adapter, by decoding each, and not at all.
func BenchmarkClaudeTextDeltas(b *testing.B) {
	path := filepath.Join(b.TempDir(), "lines")
	data := append(bytes.Repeat([]byte(claudeDelta("a few more words ")+"\n"), 200_000), claudeResult...)
	require.NoError(b, os.WriteFile(path, data, 0o600))
	b.Run("adapter", func(b *testing.B) {
		agent := claude.New(agents.Runner{Argv: []string{"cat", path, "-"}, Verbatim: true})
		conversation, err := agent.Open(b.Context(), agents.Config{Dir: b.TempDir()}, report.Nobody{})
		require.NoError(b, err)
		defer conversation.Close()
		for b.SetBytes(int64(len(data))); b.Loop(); {
			outcome, err := conversation.Turn(b.Context(), agents.Prompt{})
			require.NoError(b, err)
			require.Nil(b, outcome.Failure)
		}
	})
	for name, decode := range map[string]bool{"encoding-json": true, "cat": false} {
		b.Run(name, func(b *testing.B) {
			for b.SetBytes(int64(len(data))); b.Loop(); {
				cat := exec.Command("cat", path)
				stdout, _ := cat.StdoutPipe()
				require.NoError(b, cat.Start())
				for lines := bufio.NewScanner(stdout); decode && lines.Scan(); {
					var line struct {
						Event struct{ Delta struct{ Text string } }
					}
					require.NoError(b, json.Unmarshal(lines.Bytes(), &line))
				}
				_, _ = io.Copy(io.Discard, stdout)
				require.NoError(b, cat.Wait())
			}
		})
	}
}
