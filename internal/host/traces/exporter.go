//go:build !harnessdemo

package traces

import (
	"context"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

func newExporter(to destination) (sdk.SpanExporter, error) {
	return otlptracehttp.New(context.Background(), otlptracehttp.WithEndpointURL(to.url), otlptracehttp.WithHeaders(pairs(to.headers)))
}
