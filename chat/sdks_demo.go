//go:build harnessdemo

package chat

import (
	"context"
	"net/http"

	"github.com/harnessd/harness/chat/internal/wire"
	"github.com/harnessd/harness/internal/version"
	"github.com/harnessd/harness/protocol"
)

// make demo builds this file in place of sdks.go, since the SDKs take longer to compile than all the rest.

// The mark is set here, so that no program can lack the SDKs without saying so in its version.
func init() { version.Number += "+demo" }

func listOpenAIModels(context.Context, *http.Client, protocol.Candidate) ([]string, error) {
	return nil, leftOut()
}

func sdkProtocol(protocol.WireProtocol) (wire.Protocol, error) { return nil, leftOut() }

func leftOut() error {
	return protocol.NewFailure(protocol.CodeUnsupportedCapability,
		"this program was built for the demo, without the model APIs: run `make install` in the clone, and use the programs that it installs")
}
