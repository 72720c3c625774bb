package socket

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzHandshake checks that reading either first line takes nothing of the protocol that follows it.
func FuzzHandshake(f *testing.F) {
	f.Add(`{"version":1,"release":"1.0.0","purpose":"work","dir":"L3A=","env":["QT0x"]}` + "\n" + `{"jsonrpc":"2.0"}`)
	f.Add(`{"version":1,"pid":7,"cwd":"/p","startedAt":"2026-01-02T03:04:05Z","refusal":"no"}` + "\r\n\n")
	f.Add(`{"version":1}`)
	f.Fuzz(func(t *testing.T, sent string) {
		_, want, hasLine := strings.Cut(sent, "\n")
		for _, first := range []any{&Hello{}, &Greeting{}} {
			c := &Conn{reader: bufio.NewReaderSize(strings.NewReader(sent), 16)}
			if c.receive(first) != nil {
				continue
			}
			require.True(t, hasLine, "half a line was taken for a whole one")
			rest, err := io.ReadAll(c)
			require.NoError(t, err)
			require.Equal(t, want, string(rest))
		}
	})
}
