package forge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/internal/text/quote"
)

const requestTime = 2 * time.Minute

// An API is a forge's REST interface, at one repository.
type API struct {
	name      string // of the forge, for messages
	root      string // the repository's path, below which all others are
	login     string // what to do if the login is refused
	transport func(ctx context.Context, method, path string, body []byte) (reply, error)
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// Fields are the body of a request.
type Fields = map[string]any

// Unavailable is the error for an outage or a rate limit.
type Unavailable struct {
	Until time.Time // zero if the forge has not said
	cause error
}

func (e *Unavailable) Error() string { return e.cause.Error() }

// A refusal is an answer that asking again won't change.
type refusal struct {
	status  int
	message string
}

func (e *refusal) Error() string { return e.message }

func refusedWith(err error, status int) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.status == status
}

// IsRefused reports whether an error is an answer that asking again won't change.
func IsRefused(err error) bool {
	_, refused := errors.AsType[*refusal](err)
	return refused
}

// IsMissing reports whether an error says that the forge has no such thing.
func IsMissing(err error) bool { return refusedWith(err, http.StatusNotFound) }

// Get returns one value.
func (a API) Get(ctx context.Context, path string) (gjson.Result, error) {
	got, err := a.read(ctx, path)
	return gjson.ParseBytes(got.body), err
}

var nextPage = pattern.New(`<([^>]*)>; *rel="next"`)

// List returns the items of all pages. They are under key in each, unless that is empty.
func (a API) List(ctx context.Context, path, key string) (items []gjson.Result, err error) {
	path, query, _ := strings.Cut(path, "?")
	// The forges have different names for the size of a page.
	query = strings.TrimPrefix(query+"&per_page=100&limit=100", "&")
	for asked := map[string]bool{}; !asked[query]; {
		asked[query] = true
		got, err := a.read(ctx, path+"?"+query)
		if err != nil {
			return nil, err
		}
		items = append(items, gjson.GetBytes(got.body, cmp.Or(key, "@this")).Array()...)
		// Only the link's query is taken, so that the login goes to no other address.
		if link := nextPage().FindStringSubmatch(strings.Join(got.header.Values("Link"), ",")); link != nil {
			_, query, _ = strings.Cut(link[1], "?")
		}
	}
	return items, nil
}

// Send makes a request that changes something. It is never repeated, since one whose answer was lost may have been carried out.
func (a API) Send(ctx context.Context, method, path string, fields Fields) (gjson.Result, error) {
	var body []byte
	if fields != nil {
		body, _ = json.Marshal(fields) // they are plain values
	}
	got, err := a.ask(ctx, method, path, body)
	return gjson.ParseBytes(got.body), err
}

// read tries again after trouble that passes within a few seconds.
func (a API) read(ctx context.Context, path string) (reply, error) {
	const tries, patience = 3, 10 * time.Second
	for try := 1; ; try++ {
		got, err := a.ask(ctx, http.MethodGet, path, nil)
		away, passes := errors.AsType[*Unavailable](err)
		if !passes || try == tries || time.Until(away.Until) > patience {
			return got, err
		}
		select {
		case <-time.After(max(time.Until(away.Until), time.Duration(try)*500*time.Millisecond)):
		case <-ctx.Done():
			return got, ctx.Err()
		}
	}
}

func (a API) ask(ctx context.Context, method, path string, body []byte) (reply, error) {
	limited, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	got, err := a.transport(limited, method, a.root+path, body)
	if err != nil || got.status < http.StatusMultipleChoices {
		return got, cmp.Or(ctx.Err(), err)
	}
	said := gjson.GetBytes(got.body, `[message,error,errors.#.message].@flatten`).Value()
	path, _, _ = strings.Cut(path, "?")
	message := fmt.Sprintf("%s answered %s %s with %d %s", a.name, method, a.root+path, got.status, quote.Line(fmt.Sprint(said), 300))
	until := limitedUntil(got.header)
	switch {
	case got.status == http.StatusTooManyRequests, got.status == http.StatusForbidden && (!until.IsZero() || strings.Contains(message, "rate limit")):
		return got, &Unavailable{Until: cmp.Or(until, time.Now().Add(time.Minute)), cause: errors.New(message)}
	case got.status >= http.StatusInternalServerError:
		return got, &Unavailable{Until: until, cause: errors.New(message)}
	case got.status == http.StatusUnauthorized, got.status == http.StatusNotFound && strings.Count(path, "/") <= 1: // a private repository is said not to exist
		message += "; check the repository's name, and " + a.login
	}
	return got, &refusal{got.status, message}
}

// limitedUntil returns when the forge says to come back, or nothing.
func limitedUntil(header http.Header) time.Time {
	after := header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(after, 10, 32); err == nil {
		return time.Now().Add(time.Duration(seconds) * time.Second)
	}
	if at, err := http.ParseTime(after); err == nil {
		return at
	}
	for _, prefix := range []string{"X-Ratelimit-", "Ratelimit-"} {
		if at, err := strconv.ParseInt(header.Get(prefix+"Reset"), 10, 64); err == nil && header.Get(prefix+"Remaining") == "0" {
			return time.Unix(at, 0)
		}
	}
	return time.Time{}
}

// text returns an answer that is not JSON, or "" if it can't be had.
func (a API) text(ctx context.Context, path string) string {
	got, err := a.read(ctx, path)
	if err != nil {
		return ""
	}
	return string(got.body)
}

func pathOf(parts ...any) (path string) {
	for _, part := range parts {
		path += "/" + url.PathEscape(fmt.Sprint(part))
	}
	return path
}
