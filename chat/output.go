package chat

import (
	"encoding/json"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/harnessd/harness/chat/internal/wire"
	"github.com/harnessd/harness/internal/text/schemas"
	"github.com/harnessd/harness/protocol"
)

// compileSchema returns nil for no schema. It follows no reference out of the schema.
func compileSchema(text json.RawMessage) (resolved *schemas.Resolved, err error) {
	if text == nil {
		return resolved, nil
	}
	if !wire.IsObject(string(text)) {
		return nil, invalid("outputSchema", "must be a JSON Schema object")
	}
	var schema jsonschema.Schema
	if err = json.Unmarshal(text, &schema); err == nil {
		resolved, err = schemas.Resolve(&schema)
	}
	if err != nil {
		return nil, invalid("outputSchema", "%v", err)
	}
	return resolved, nil
}

// parseOutput sets result.Parsed. A response that calls tools is not the answer yet, and need not fit.
func parseOutput(result *protocol.ChatResult, schema *schemas.Resolved) error {
	if schema == nil || len(result.ToolCalls) > 0 {
		return nil
	}
	answer := result.Content
	for _, block := range result.Layout {
		if block.Type == protocol.BlockText { // any before the last is commentary
			answer = result.Content[block.Start:block.End]
		}
	}
	text := json.RawMessage(strings.TrimSpace(answer))
	var value any
	if json.Unmarshal(text, &value) != nil || schema.Validate(value) != nil {
		return protocol.NewFailure(protocol.CodeInvalidResponse, "the response is not JSON that fits the outputSchema")
	}
	result.Parsed = text
	return nil
}
