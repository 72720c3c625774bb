// Package chat gets one response from a model, over any of five wire protocols, with
// retries, fallbacks and a report of every request that it made. It runs no tool, and
// takes no key, address or header from the environment. docs/CHAT.md is its manual.
package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"

	"github.com/harnessd/harness/chat/internal/ollama"
	"github.com/harnessd/harness/chat/internal/wire"
	"github.com/harnessd/harness/internal/settings/catalog"
	"github.com/harnessd/harness/protocol"
)

// DefaultOllamaContext is the context size for an Ollama candidate that sets none.
const DefaultOllamaContext = ollama.DefaultContext

// A Client makes chat calls. Its zero value is ready, and it may be used from many goroutines.
type Client struct {
	// Price estimates what an attempt cost, or returns nil. The default uses the built-in catalogue.
	Price func(provider, model string, usage *protocol.Usage) *protocol.Cost
}

// An Observer is given a call's events in order, on the goroutine that made the call.
type Observer func(protocol.ChatEvent) error

// An ObserverError is an [Observer]'s error, which aborted the call.
type ObserverError struct{ Cause error }

func (e *ObserverError) Error() string { return "chat observer: " + e.Cause.Error() }
func (e *ObserverError) Unwrap() error { return e.Cause }

// Generate gets one response. observe may be nil.
//
// A call that failed or was cancelled is a result with that status, not an error. The
// error is a *protocol.Error for params that were refused before anything was sent, or an
// [*ObserverError], which comes with the result so far, so that its attempts can be counted.
func (c Client) Generate(ctx context.Context, params protocol.ChatParams, observe Observer) (protocol.ChatResult, error) {
	params = withDefaults(params)
	if err := validate(params); err != nil {
		return protocol.ChatResult{}, err
	}
	schema, err := compileSchema(params.OutputSchema)
	if err != nil {
		return protocol.ChatResult{}, err
	}
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	call := &call{params: params, schema: schema, price: c.Price, observe: observe, abort: abort}
	if call.price == nil {
		call.price = catalog.Index{}.Price
	}
	return call.run(ctx)
}

// OllamaModels is [Models] for a candidate that is taken to be Ollama's.
func OllamaModels(ctx context.Context, candidate protocol.Candidate) (names []string, err error) {
	candidate.Protocol = protocol.WireOllamaChat
	return Models(ctx, candidate)
}

// Models lists the models at the endpoint of Ollama, or of a server that is compatible with OpenAI's. An error is a *protocol.Failure.
func Models(ctx context.Context, candidate protocol.Candidate) (names []string, err error) {
	list := listOpenAIModels
	if candidate.Protocol == protocol.WireOllamaChat {
		list = ollama.Models
	} else if candidate.Protocol.Provider() != "openai" {
		return nil, protocol.NewFailure(protocol.CodeUnsupportedCapability, "only the protocols of openai and ollama can list models")
	}
	_, err = wire.Exchange(ctx, candidate, false, func(ctx context.Context, client *http.Client) (err error) {
		names, err = list(ctx, client, candidate)
		return err
	})
	if err != nil {
		return nil, scrub(asFailure(err), candidate, nil)
	}
	return names, nil
}

func withDefaults(params protocol.ChatParams) protocol.ChatParams {
	params.RequestID = cmp.Or(params.RequestID, "req_"+rand.Text())
	params.Retry.MaxAttempts = cmp.Or(params.Retry.MaxAttempts, len(params.Candidates))
	params.Retry.BaseDelaySeconds = cmp.Or(params.Retry.BaseDelaySeconds, new(0.5))
	params.Retry.MaxDelaySeconds = cmp.Or(params.Retry.MaxDelaySeconds, new(60.0))
	if len(params.OutputSchema) == 0 || string(params.OutputSchema) == "null" {
		params.OutputSchema = nil
	}
	return params
}

// prepare translates a request into its candidate's protocol. It sends nothing.
func prepare(request *wire.Request) (wire.Send, error) {
	candidate := request.Candidate
	if candidate.Protocol == protocol.WireOllamaChat {
		return ollama.Prepare(request)
	}
	translate, err := sdkProtocol(candidate.Protocol)
	switch {
	case err != nil:
		return nil, err
	case candidate.ContextTokens != 0:
		return nil, request.Unsupported("contextTokens")
	case candidate.APIKey == "" && candidate.Endpoint == "":
		return nil, protocol.NewFailure(protocol.CodeInvalidConfiguration, candidate.Provider+" needs an apiKey: none is taken from the environment")
	}
	return translate(request)
}
