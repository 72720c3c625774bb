//go:build harnessdemo

package traces

import (
	"errors"

	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// make demo builds this file in place of exporter.go, whose library brings gRPC and protobuf to be compiled.
func newExporter(destination) (sdk.SpanExporter, error) {
	return nil, errors.New("this program was built for the demo, and can't send them (`make install` gives one that can)")
}
