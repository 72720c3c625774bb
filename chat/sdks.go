//go:build !harnessdemo

package chat

import (
	"github.com/harnessd/harness/chat/internal/gemini"
	"github.com/harnessd/harness/chat/internal/messages"
	"github.com/harnessd/harness/chat/internal/openai"
	"github.com/harnessd/harness/chat/internal/wire"
	"github.com/harnessd/harness/protocol"
)

// This is the only file that leads to the model APIs' SDKs, so that the demo can be built without them.

var listOpenAIModels = openai.Models

// sdkProtocol returns the translator for any protocol but Ollama's.
func sdkProtocol(name protocol.WireProtocol) (wire.Protocol, error) {
	return map[protocol.WireProtocol]wire.Protocol{
		protocol.WireMessages:        messages.Prepare,
		protocol.WireResponses:       openai.PrepareResponses,
		protocol.WireChatCompletions: openai.PrepareCompletions,
		protocol.WireGenerateContent: gemini.Prepare,
	}[name], nil
}
