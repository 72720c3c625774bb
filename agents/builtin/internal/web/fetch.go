// Package web holds the tool WebFetch, and the client of a search service.
package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/html/charset"
	"golang.org/x/net/idna"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/protocol"
)

const (
	timeout       = time.Minute
	largestPage   = 5 << 20
	largestResult = 50_000
	mostRedirects = 10
)

// A Fetcher reads pages for the model.
type Fetcher struct {
	AllowPrivate []string               // hosts, addresses and CIDR ranges
	Restricted   func(host string) bool // the hosts to which no redirect is followed
	Admit        func(*url.URL) error   // if it is not nil, it can refuse any request
}

// Tool returns WebFetch.
func (f Fetcher) Tool() tool.Tool {
	return tool.New("WebFetch", protocol.ToolFetch, "Fetch a web page as Markdown.", `{"type": "object", "properties": {
		"url": {"type": "string"},
		"offset": {"type": "integer", "description": "Where to go on in a long page"}
	}, "required": ["url"]}`, f.prepare)
}

type fetchInput struct {
	URL    string `json:"url"`
	Offset int    `json:"offset"`
}

func (f Fetcher) prepare(in fetchInput) (*tool.Call, error) {
	address, err := url.Parse(in.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return nil, errors.New("url must be a whole http or https address")
	}
	return &tool.Call{Effect: tool.Fetches, Subject: hostOf(address), Title: "Fetch " + address.Redacted(), Run: func(ctx context.Context, _ string) tool.Result {
		text, err := f.fetch(ctx, address)
		if err != nil {
			return tool.Failf("%v", err)
		}
		start := min(max(in.Offset, 0), len(text))
		if text = text[start:]; len(text) > largestResult {
			text = fmt.Sprintf("%s\n[There is more: go on with offset %d.]", text[:largestResult], start+largestResult)
		}
		return tool.Result{Text: strings.ToValidUTF8(text, "")}
	}}, nil
}

// hostOf returns the name that will be looked up, however the address spells it.
func hostOf(address *url.URL) string {
	if host, err := idna.Lookup.ToASCII(address.Hostname()); err == nil {
		return host
	}
	return address.Hostname()
}

func (f Fetcher) fetch(ctx context.Context, address *url.URL) (string, error) {
	if f.Admit == nil {
		f.Admit = func(*url.URL) error { return nil }
	}
	if err := f.Admit(address); err != nil {
		return "", err
	}
	client := &http.Client{
		Timeout: timeout,
		// No proxy: it would look the name up out of the guard's sight.
		Transport: &http.Transport{DialContext: f.dial, DisableKeepAlives: true},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if host := hostOf(next.URL); host != hostOf(address) && f.Restricted(host) {
				return fmt.Errorf("the user's rules don't allow following a redirect to %s", host)
			}
			if len(via) >= mostRedirects {
				return errors.New("too many redirects")
			}
			return f.Admit(next.URL)
		},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("User-Agent", "harness")
	request.Header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.5")
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := readBody(response)
	if err != nil {
		return "", err
	}
	return toText(body, cmp.Or(response.Header.Get("Content-Type"), http.DetectContentType(body)), response.Request.URL)
}

func readBody(response *http.Response) ([]byte, error) {
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, largestPage+1))
	if len(body) > largestPage {
		return nil, errors.New("the response is over 5 MiB")
	}
	return body, err
}

func toText(body []byte, contentType string, base *url.URL) (string, error) {
	if encoding, name, certain := charset.DetermineEncoding(body, contentType); certain || name != "windows-1252" || !bytes.Equal(body, bytes.ToValidUTF8(body, nil)) {
		if decoded, err := encoding.NewDecoder().Bytes(body); err == nil {
			body = decoded
		}
	}
	mediaType, _, _ := mime.ParseMediaType(contentType)
	switch {
	case bytes.IndexByte(body, 0) >= 0, mediaType == "application/pdf":
		return "", fmt.Errorf("the response is binary (%s), and can't be shown as text", mediaType)
	case mediaType == "text/html", mediaType == "application/xhtml+xml":
		return markdown(body, base)
	default:
		return string(body), nil
	}
}
