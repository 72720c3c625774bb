// Package traces sends spans where a client's OTEL_ variables say, by OTLP over HTTP.
//
// The SDK would read those variables from the process, but a host serves clients that each have their own.
package traces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/store/spans"
	"github.com/harnessd/harness/internal/version"
)

// lastWords is how long an ending host waits for a receiver.
const lastWords = 2 * time.Second

// Senders has one sender for each receiver that the host's clients name. The zero value is ready.
type Senders struct {
	mu      sync.Mutex
	senders map[destination]*sender
}

// A destination is what a client's variables say.
type destination struct{ url, protocol, headers, service, attributes string }

func destinationOf(env []string) destination {
	get := func(name string) string { return strings.TrimSpace(proc.Getenv(env, "OTEL_"+name)) }
	exporter := func(name string) string { return cmp.Or(get("EXPORTER_OTLP_TRACES_"+name), get("EXPORTER_OTLP_"+name)) }
	kinds, address := get("TRACES_EXPORTER"), get("EXPORTER_OTLP_TRACES_ENDPOINT")
	if base := get("EXPORTER_OTLP_ENDPOINT"); address == "" && (base != "" || kinds != "") {
		address = strings.TrimSuffix(cmp.Or(base, "http://localhost:4318"), "/") + "/v1/traces"
	}
	if address == "" || strings.EqualFold(get("SDK_DISABLED"), "true") || !strings.Contains(cmp.Or(kinds, "otlp"), "otlp") {
		return destination{}
	}
	return destination{address, exporter("PROTOCOL"), exporter("HEADERS"), get("SERVICE_NAME"), get("RESOURCE_ATTRIBUTES")}
}

// Trace returns the context for work that a client asks for. The error says, once, why that client's spans are not arriving.
func (s *Senders) Trace(ctx context.Context, env []string, traceparent string) (context.Context, error) {
	if spans.Traced(ctx) {
		return ctx, nil
	}
	to := destinationOf(env)
	if to.url == "" {
		return ctx, nil
	}
	sender := s.senderFor(to)
	if sender.provider != nil {
		ctx = spans.With(ctx, sender.provider.Tracer("harness"), cmp.Or(traceparent, proc.Getenv(env, "TRACEPARENT")))
	}
	if problem := sender.problem.Load(); problem != nil && !sender.told.Swap(true) {
		return ctx, fmt.Errorf("traces are not being sent: %w; mend the OTEL_EXPORTER_OTLP_ variables, or set OTEL_TRACES_EXPORTER=none", *problem)
	}
	return ctx, nil
}

func (s *Senders) senderFor(to destination) *sender {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.senders == nil {
		s.senders = map[destination]*sender{}
	}
	if s.senders[to] == nil {
		s.senders[to] = &sender{}
		if err := s.senders[to].start(to); err != nil {
			s.senders[to].problem.Store(&err)
		}
	}
	return s.senders[to]
}

// Close sends the spans that are left.
func (s *Senders) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	var closing sync.WaitGroup
	for _, sender := range s.senders {
		if sender.provider != nil {
			closing.Go(func() { _ = sender.provider.Shutdown(ctx) }) // there is nobody left to tell
		}
	}
	closing.Wait()
}

// A sender keeps its exporter's errors, which the SDK would print over whatever is on the terminal.
type sender struct {
	sdk.SpanExporter
	provider *sdk.TracerProvider // nil if the variables are wrong
	problem  atomic.Pointer[error]
	told     atomic.Bool
}

func (s *sender) start(to destination) (err error) {
	if address, err := url.Parse(to.url); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return errors.New("the endpoint is not an http or https address")
	}
	if to.protocol == "grpc" {
		return errors.New("the protocol is grpc, and only http/protobuf is spoken, usually at port 4318")
	}
	s.SpanExporter, err = newExporter(to)
	if err != nil {
		return err
	}
	given := pairs(to.attributes)
	given["service.name"], given["service.version"] = cmp.Or(to.service, given["service.name"], "harness"), cmp.Or(given["service.version"], version.Number)
	var attributes []attribute.KeyValue
	for name, value := range given {
		attributes = append(attributes, attribute.String(name, value))
	}
	s.provider = sdk.NewTracerProvider(sdk.WithBatcher(s, sdk.WithBatchTimeout(time.Second)), sdk.WithResource(resource.NewSchemaless(attributes...)))
	return nil
}

func (s *sender) ExportSpans(ctx context.Context, batch []sdk.ReadOnlySpan) error {
	if err := s.SpanExporter.ExportSpans(ctx, batch); err != nil {
		s.problem.Store(&err)
	}
	return nil
}

// pairs reads a list such as "a=1,b=two%20words".
func pairs(list string) map[string]string {
	found := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(pair, "=")
		if plain, err := url.PathUnescape(value); err == nil {
			value = plain
		}
		if name = strings.TrimSpace(name); name != "" {
			found[name] = strings.TrimSpace(value)
		}
	}
	return found
}
