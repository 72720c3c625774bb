// Package spans records work as OpenTelemetry spans, where a context has a tracer.
//
// No span is given a prompt, a message or a tool's input, so none can hold a user's words or keys.
package spans

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

type tracerKey struct{}

// With returns a context in which work is traced. A traceparent that is malformed begins a new trace, as the standard asks.
func With(ctx context.Context, tracer trace.Tracer, traceparent string) context.Context {
	ctx = trace.ContextWithSpanContext(ctx, trace.SpanContext{})
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceparent})
	return context.WithValue(ctx, tracerKey{}, tracer)
}

// Traced reports whether ctx comes from [With].
func Traced(ctx context.Context) bool { return ctx.Value(tracerKey{}) != nil }

// A Span is a piece of work under way. It is nil where nothing is traced, and its methods then do nothing.
type Span struct {
	span   trace.Span
	tracer trace.Tracer

	mu    sync.Mutex
	parts map[string]*Span // the tools and gates under way
	calls inferredCalls
}

func start(ctx context.Context, name string, attributes []attribute.KeyValue, options ...trace.SpanStartOption) *Span {
	tracer, traced := ctx.Value(tracerKey{}).(trace.Tracer)
	if !traced {
		return nil
	}
	_, span := tracer.Start(ctx, name, append(options, trace.WithAttributes(attributes...))...)
	return &Span{span: span, tracer: tracer, parts: map[string]*Span{}, calls: inferredCalls{free: time.Now()}}
}

// In returns a context in which further spans are parts of s.
func (s *Span) In(ctx context.Context) context.Context {
	if s == nil {
		return ctx
	}
	return trace.ContextWithSpan(context.WithValue(ctx, tracerKey{}, s.tracer), s.span)
}

func (s *Span) beginPart(key, name string, attributes []attribute.KeyValue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parts[key] = start(s.In(context.Background()), name, attributes)
}

// EndPart ends the span of a tool, by its id, or of a gate, by its key.
func (s *Span) EndPart(key string, ok bool) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	failure := ""
	if !ok {
		failure = "failed"
	}
	s.parts[key].end(failure, nil)
	delete(s.parts, key)
	s.calls.free = time.Now()
}

// end takes a code for the failure, or "" for a success.
func (s *Span) end(failure string, attributes []attribute.KeyValue, options ...trace.SpanEndOption) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, part := range s.parts {
		part.end("unfinished", nil)
	}
	clear(s.parts)
	if failure != "" {
		s.span.SetStatus(codes.Error, failure)
		attributes = append(attributes, attribute.String("error.type", failure))
	}
	s.span.SetAttributes(attributes...)
	s.span.End(options...)
}
