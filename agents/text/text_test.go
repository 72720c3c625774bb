//go:build unix

package text

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/protocol"
)

type host struct {
	agents.Host
	mu    sync.Mutex
	text  string
	lines [3][]string
}

func (*host) Recover() {}

func (h *host) Emit(event protocol.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if delta, ok := event.(protocol.TextDelta); ok {
		h.text += delta.Text
	}
}

func (h *host) Output(stream agents.Stream, data []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lines[stream] = append(h.lines[stream], string(data))
}

func (h *host) said() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.text
}

func open(t *testing.T, transport protocol.Transport, argv ...string) (agents.Conversation, *host) {
	t.Helper()
	h := &host{}
	runner := agents.Runner{Name: "mine", Argv: argv, Env: map[string]string{"MINE": "set"}}
	c, err := New(runner).Open(t.Context(), agents.Config{Dir: t.TempDir(), Transport: transport}, h)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c, h
}

func TestWhereThePromptGoes(t *testing.T) {
	const prompt = "-x $(id) {prompt}\n\"é\""
	for want, argv := range map[string][]string{
		"stdin " + prompt:     {"sh", "-c", `printf 'stdin '; cat`, "-"},
		"--p=" + prompt + "|": {"printf", "%s%s", "--p={prompt}", "|"},
		"set " + prompt:       {"sh", "-c", `cat; printf '%s %s' "$MINE" "$0"`},
	} {
		c, h := open(t, protocol.TransportPipe, argv...)
		outcome, err := c.Turn(t.Context(), agents.Prompt{Text: prompt})
		require.NoError(t, err)
		require.Equal(t, agents.Outcome{Text: want}, outcome)
		require.Equal(t, want, h.said())
		require.Equal(t, strings.Split(want, "\n"), h.lines[agents.Stdout])
	}
}

func TestFailureCarriesStderr(t *testing.T) {
	c, h := open(t, protocol.TransportPipe, "sh", "-c", "echo rate limit; echo broken >&2; exit 3")
	outcome, err := c.Turn(t.Context(), agents.Prompt{})
	require.NoError(t, err)
	require.Equal(t, agents.Outcome{
		Text: "rate limit\n", ExitCode: 3,
		Failure: protocol.NewFailure(protocol.CodeUnclassified, "mine exited with code 3: broken"),
	}, outcome)
	require.Equal(t, []string{"broken"}, h.lines[agents.Stderr])
}

func TestRefusals(t *testing.T) {
	missing := New(agents.Runner{Name: "mine", Argv: []string{"no-such-program"}})
	require.Contains(t, missing.Probe(t.Context(), nil).Hint, "[runners.mine]")
	_, err := missing.Open(t.Context(), agents.Config{}, nil)
	var refusal *protocol.Error
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, protocol.ErrAgentUnavailable, refusal.Code)

	c, _ := open(t, protocol.TransportPipe, "true")
	_, err = c.Turn(t.Context(), agents.Prompt{Text: strings.Repeat("x", 4<<20)})
	require.ErrorContains(t, err, `put "-" in the argv`)
}

func TestStoppingATurn(t *testing.T) {
	for _, byClose := range []bool{false, true} {
		c, h := open(t, protocol.TransportPipe, "sh", "-c", "printf working; sleep 600")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() {
			for h.said() == "" {
				time.Sleep(time.Millisecond)
			}
			if byClose {
				_ = c.Close()
			} else {
				cancel()
			}
		}()
		outcome, err := c.Turn(ctx, agents.Prompt{})
		require.NoError(t, err)
		require.Equal(t, agents.Outcome{Text: "working", ExitCode: 143, Failure: stopped()}, outcome)
	}
}

func TestACharacterSplitAcrossReads(t *testing.T) {
	h := &host{}
	s := &speech{host: h, kept: proc.NewTail(99)}
	for _, b := range []byte("é🙂\xffx") {
		_, _ = s.Write([]byte{b})
	}
	require.Equal(t, "é🙂\uFFFDx", h.said())
}

func TestInATerminal(t *testing.T) {
	c, h := open(t, protocol.TransportPTY, "sh", "-c", `test -t 0 && echo "$MINE $0"`, "{prompt}")
	for _, prompt := range []string{"one", "two"} {
		outcome, err := c.Turn(t.Context(), agents.Prompt{Text: prompt})
		require.NoError(t, err)
		require.Equal(t, agents.Outcome{Text: "set " + prompt}, outcome)
	}
	require.Equal(t, "set oneset two", h.said())

	c, _ = open(t, protocol.TransportPTY, "sh", "-c", `while printf '> '; read line; do echo "$last/$line"; last=$line; done`)
	for _, want := range []string{"/one", "one/two"} {
		outcome, err := c.Turn(t.Context(), agents.Prompt{Text: want[len(want)-3:]})
		require.NoError(t, err)
		require.Equal(t, agents.Outcome{Text: want}, outcome)
	}
}
