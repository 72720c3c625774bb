package forge

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"strings"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/internal/text/redact"
)

// A cli is gh or glab, whose `api` commands are alike.
type cli struct {
	program, host, dir string
	env                []string
}

func (c cli) request(ctx context.Context, method, path string, body []byte) (reply, error) {
	argv := []string{c.program, "api", "--include", "--method", method, path}
	if c.host != "" {
		argv = append(argv, "--hostname", c.host)
	}
	if body != nil {
		argv = append(argv, "--header", "Content-Type: application/json", "--input", "-")
	}
	// Colours would spoil the JSON, and a look for updates would slow every request.
	env := proc.Setenv(proc.Unsetenv(c.env, "CLICOLOR_FORCE", "GH_FORCE_TTY"), "GH_NO_UPDATE_NOTIFIER=1", "GLAB_CHECK_UPDATE=false")
	out, err := proc.Output(ctx, proc.Command{Argv: argv, Dir: c.dir, Env: env}, body)
	// A job's log has colours, which we strip. Newer versions of gh want to be asked for them, and older ones lack the flag.
	const withColours = "--allow-escape-sequences"
	if err != nil && method == http.MethodGet && strings.Contains(err.Error(), withColours) {
		out, err = proc.Output(ctx, proc.Command{Argv: append(argv, withColours), Dir: c.dir, Env: env}, nil)
	}
	got, answered := parseReply(out)
	if answered && (err == nil || got.status >= http.StatusMultipleChoices) {
		return got, nil
	}
	if errors.Is(err, proc.ErrNotFound) {
		return got, fmt.Errorf("%s is not installed; install it and run `%[1]s auth login`", c.program)
	}
	failure := errors.New(quote.Line(redact.FromEnv(c.env).String(fmt.Sprintf("%s api: %v", c.program, err)), 500))
	if strings.Contains(failure.Error(), "auth login") {
		return got, failure
	}
	return got, &Unavailable{cause: failure}
}

// parseReply reads what --include prints: a line with the status, the headers, and the body.
func parseReply(out []byte) (got reply, ok bool) {
	reader := bufio.NewReader(bytes.NewReader(out))
	var version string
	first, _ := reader.ReadString('\n') // an empty line has no status
	if _, err := fmt.Sscanf(first, "HTTP/%s %d", &version, &got.status); err != nil {
		return got, false
	}
	header, err := textproto.NewReader(reader).ReadMIMEHeader()
	got.header = http.Header(header)
	got.body, _ = io.ReadAll(reader) // it is in memory
	return got, err == nil || errors.Is(err, io.EOF)
}

// A server is a Gitea, which is asked directly.
type server struct {
	address       string
	authorization func(context.Context) string
}

func (s server) request(ctx context.Context, method, path string, body []byte) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.address+"/api/v1/"+path, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if authorization := s.authorization(ctx); authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{}, &Unavailable{cause: err}
	}
	defer response.Body.Close()
	got := reply{status: response.StatusCode, header: response.Header}
	if got.body, err = io.ReadAll(response.Body); err != nil {
		return got, &Unavailable{cause: err}
	}
	return got, nil
}
