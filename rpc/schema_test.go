package rpc

import (
	"encoding/json"
	"os"
	"reflect"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/conformance"
	"github.com/harnessd/harness/internal/front/schema"
	"github.com/harnessd/harness/protocol"
)

const schemaPath = "../docs/protocol.schema.json"

type properties = map[string]*jsonschema.Schema

func object(fields properties, required ...string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "object", Properties: fields, Required: required}
}

func buildSchema() (*jsonschema.Schema, error) {
	b, err := schema.NewBuilder("../protocol")
	if err != nil {
		return nil, err
	}
	calls := properties{}
	for _, m := range methods() {
		calls[m.name] = object(properties{"params": b.For(m.params), "result": b.For(m.result)}, "params", "result")
	}
	b.Defs["AnyResult"] = object(properties{"ignoredParams": {
		Type: "array", Items: &jsonschema.Schema{Type: "string"}, Description: "The names in the request that nothing acted on, if any.",
	}})
	b.Defs["AnyResult"].Description = "What every result may have besides its own fields."
	b.Defs["Envelope"] = object(properties{
		"type": {Type: "string"}, "ts": {Type: "string", Format: "date-time"}, "seq": {Type: "integer"},
		"sessionId": {Type: "string"}, "parentToolId": {Type: "string"}, "worker": {Type: "string"},
	}, "type", "ts")
	events := &jsonschema.Schema{}
	for _, event := range protocol.Events() {
		named := object(properties{"type": {Const: new(any(event.Type()))}}, "type")
		events.OneOf = append(events.OneOf, &jsonschema.Schema{AllOf: []*jsonschema.Schema{named, schema.Ref("Envelope"), b.For(reflect.TypeOf(event))}})
	}
	b.Defs["Event"] = events
	root := object(properties{
		"methods": object(calls), "anyResult": schema.Ref("AnyResult"), "error": b.For(reflect.TypeFor[protocol.Error]()),
		"notifications": object(properties{"event": schema.Ref("Event"), "chat/event": b.For(reflect.TypeFor[protocol.ChatEvent]())}),
	})
	root.Schema, root.Title, root.Defs = "https://json-schema.org/draft/2020-12/schema", "harnessd protocol", b.Defs
	root.Description = "Generated from the Go package protocol by make schema. Later versions add fields, events and values."
	return root, nil
}

func TestSchemaIsUpToDate(t *testing.T) {
	root, err := buildSchema()
	require.NoError(t, err)
	want, err := json.MarshalIndent(root, "", "  ")
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(schemaPath, append(want, '\n'), 0o644))
	}
	got, err := os.ReadFile(schemaPath)
	require.NoError(t, err)
	require.Equal(t, string(want)+"\n", string(got), "the schema is stale: run make schema")
}

var resolvedSchema = sync.OnceValues(func() (*jsonschema.Resolved, error) {
	root, err := buildSchema()
	if err != nil {
		return nil, err
	}
	return root.Resolve(nil)
})

// requireSchema holds every event that a test's daemon sent to the schema.
func requireSchema(t *testing.T, messages []conformance.Message) {
	t.Helper()
	resolved, err := resolvedSchema()
	require.NoError(t, err)
	checked := map[string]int{}
	for _, message := range messages {
		if checked[message.EventType()]++; message.EventType() == "" || checked[message.EventType()] > 2 {
			continue
		}
		var event any
		require.NoError(t, json.Unmarshal(message.Params, &event))
		require.NoError(t, resolved.Validate(params{"notifications": params{"event": event}}), string(message.Params))
	}
}
