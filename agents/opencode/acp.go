package opencode

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/acpclient"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/protocol"
)

// A server is the HTTP API that `opencode acp` opens on loopback. Over ACP it counts only
// a turn's last model call, so the totals are read from here. A password keeps others out.
type server struct {
	port, password string
	env            []string // of the program, whose loopback may be its sandbox's own
}

func launchACP(c *cli.Conversation) (cli.Launch, error) {
	// These are flags of `opencode run` alone, and `opencode acp` would exit with its usage.
	args, unknown := cli.Extract(c.Config.Args, map[string]int{"--agent": 1, "--variant": 1, "--file": -1, "-f": -1, "--command": 1, "--attach": 1})
	if len(unknown) > 0 {
		return cli.Launch{}, protocol.Errorf(protocol.ErrInvalidParams,
			"args: %s takes %s only in the modes plan, unattended and bypass, with no MCP servers or images; set it in opencode.json", c.Name(), unknown[0])
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return cli.Launch{}, protocol.Errorf(protocol.ErrAgentUnavailable, "%s needs a port on loopback: %v", c.Name(), err)
	}
	defer listener.Close()
	s := server{password: rand.Text(), env: c.Program.Env}
	_, s.port, _ = net.SplitHostPort(listener.Addr().String())
	var echo report.Echoes
	text := func(t *report.Turn, piece string) bool { // a retry keeps the id of the message that it replaces
		echo.Check(t, piece, time.Now())
		t.Text("", piece)
		return true
	}
	return cli.Launch{
		Args: slices.Concat([]string{"acp", "--hostname", "127.0.0.1", "--port", s.port}, args),
		Env:  append(modeEnv(c), "OPENCODE_SERVER_USERNAME=opencode", "OPENCODE_SERVER_PASSWORD="+s.password),
		Grammar: acpclient.New(c, acpclient.Quirks{
			ModeIsSet: true, DirsAreSet: true, Compacted: func(*report.Turn) {}, FolderIsApart: true, Totals: s.totals, Text: text, Exited: warnIfCutShort,
			ToolName: func(_, firstTitle string) string { return firstTitle },
		}),
	}, nil
}

// totals adds up a session and its sub-agents, each of which is a session of its own.
func (s server) totals(ctx context.Context, sessionID string) (acpclient.Totals, error) {
	session, err := s.get(ctx, sessionID, "")
	if err != nil {
		return acpclient.Totals{}, err
	}
	var sum acpclient.Totals
	for family := []gjson.Result{session}; len(family) > 0; family = family[1:] {
		usage := readTokens(family[0].Get("tokens"))
		if usage == nil {
			return sum, errors.New("its sessions have no count of tokens")
		}
		sum.Usage, sum.CostUSD = sum.Usage.Plus(usage), protocol.Sum(sum.CostUSD, report.Number[float64](family[0].Get("cost")))
		children, err := s.get(ctx, family[0].Get("id").Str, "/children")
		if err != nil {
			return sum, err
		}
		family = append(family, children.Array()...)
	}
	return sum, nil
}

func (s server) get(ctx context.Context, sessionID, route string) (gjson.Result, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:"+s.port+"/session/"+url.PathEscape(sessionID)+route, nil)
	if err != nil {
		return gjson.Result{}, err
	}
	request.SetBasicAuth("opencode", s.password)
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return sandbox.DialLoopback(ctx, s.env, s.port)
	}
	response, err := (&http.Transport{DisableKeepAlives: true, DialContext: dial}).RoundTrip(request)
	if err != nil {
		return gjson.Result{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return gjson.Result{}, fmt.Errorf("its server answered %s", response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, 16<<20))
	return gjson.ParseBytes(body), err
}
