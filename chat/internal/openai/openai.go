// Package openai speaks OpenAI's Responses and Chat Completions APIs, and so to the many servers that copy them.
package openai

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/chat/internal/wire"
	"github.com/harnessd/harness/protocol"
)

// A reader takes in a response, either whole or event by event.
type reader interface {
	whole(response gjson.Result) error
	event(event gjson.Result) (last bool, err error)
}

// newClient is not the SDK's own, which reads keys, organisations and addresses from the environment.
func newClient(httpClient *http.Client, candidate protocol.Candidate) sdk.Client {
	client := sdk.Client{Options: []option.RequestOption{
		option.WithBaseURL(cmp.Or(candidate.Endpoint, "https://api.openai.com/v1/")),
		option.WithHTTPClient(httpClient), option.WithMaxRetries(0),
	}}
	if candidate.APIKey != "" {
		client.Options = append(client.Options, option.WithAPIKey(candidate.APIKey))
	}
	return client
}

// Models lists the models that a server has.
func Models(ctx context.Context, httpClient *http.Client, candidate protocol.Candidate) (ids []string, err error) {
	client := newClient(httpClient, candidate)
	var response *http.Response
	if err := client.Get(ctx, "models", nil, &response); err != nil {
		return nil, err
	}
	defer response.Body.Close()
	list, err := wire.ReadWhole(response)
	for _, id := range list.Get("data.#.id").Array() {
		if id.Str != "" {
			ids = append(ids, id.Str)
		}
	}
	return ids, err
}

func sender(r *wire.Request, path string, params any, newReader func(*wire.Reply) reader) wire.Send {
	return func(ctx context.Context, httpClient *http.Client, reply *wire.Reply) error {
		client := newClient(httpClient, r.Candidate)
		if r.Stream {
			client.Options = append(client.Options, option.WithJSONSet("stream", true))
		}
		var response *http.Response
		if err := client.Post(ctx, path, params, &response); err != nil {
			return err
		}
		defer response.Body.Close()
		return read(response, r.Stream, newReader(reply))
	}
}

func read(response *http.Response, stream bool, into reader) error {
	if !stream || wire.IsJSON(response) {
		value, err := wire.ReadWhole(response)
		if err != nil {
			return err
		}
		return into.whole(value)
	}
	events := ssestream.NewDecoder(response)
	for events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if len(data) == 0 {
			continue
		}
		if string(data) == "[DONE]" {
			return nil
		}
		event, err := wire.Parse(data)
		if err != nil {
			return err
		}
		if last, err := into.event(event); last || err != nil {
			return err
		}
	}
	return events.Err()
}

// count reads usage, whose two APIs differ only in their words for input and output.
func count(reply *wire.Reply, usage gjson.Result, input, output string) {
	if !usage.IsObject() {
		return
	}
	if cost := usage.Get("cost"); cost.Type == gjson.Number && cost.Num >= 0 && cost.Num < 1e9 { // OpenRouter's
		reply.CostUSD = &cost.Num
	}
	reply.SetUsage(wire.Uncached(protocol.Usage{
		InputTokens:      wire.Count(usage.Get(input + "_tokens")),
		OutputTokens:     wire.Count(usage.Get(output + "_tokens")),
		CacheReadTokens:  wire.Count(usage.Get(input + "_tokens_details.cached_tokens")),
		CacheWriteTokens: wire.Count(usage.Get(input + "_tokens_details.cache_write_tokens")),
		ThinkingTokens:   wire.Count(usage.Get(output + "_tokens_details.reasoning_tokens")),
	}))
}

func dataURL(image protocol.Part) string {
	return "data:" + image.MIMEType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

func hasImage(content protocol.Content) bool {
	return slices.ContainsFunc(content, func(part protocol.Part) bool { return part.Type == protocol.AttachImage })
}

// schemaMap returns a schema as the SDK takes it. Properties keep their order, which guides the model.
func schemaMap(schema json.RawMessage) map[string]any {
	fields := map[string]any{}
	for name, value := range gjson.ParseBytes(schema).ForEach {
		fields[name.Str] = json.RawMessage(value.Raw)
	}
	return fields
}

// fitsStrictMode reports whether every object in schema is closed and requires all its properties.
// OpenAI rejects strict mode for any other.
func fitsStrictMode(schema gjson.Result) bool {
	if !schema.IsObject() && !schema.IsArray() {
		return true
	}
	if schema.Get("type").Str == "object" &&
		(schema.Get("additionalProperties").Type != gjson.False || len(schema.Get("required").Array()) != len(schema.Get("properties").Map())) {
		return false
	}
	for _, child := range schema.ForEach {
		if !fitsStrictMode(child) {
			return false
		}
	}
	return true
}
