package schemas_test

import (
	"encoding/json"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/text/schemas"
)

var endless = []string{
	`{"$ref":"#"}`,
	`{"$REF":"#"}`,
	`{"anyOf":[{"type":"null"},{"not":{"$ref":"#/anyOf/1"}}]}`,
	`{"properties":{"a":{"$ref":"#/$defs/b~1c"}},"$defs":{"b/c":{"$ref":"#/$defs/d%20e"},"d e":{"$ref":"#/properties/a"}}}`,
	`{"$anchor":"a","if":{"$ref":"#a"}}`,
	`{"$dynamicAnchor":"a","dependentSchemas":{"a":{"$dynamicRef":"#a"}}}`,
	`{"$id":"https://a.example/a","$ref":"b","$defs":{"b":{"$id":"b","allOf":[{"$ref":"a"}]}}}`,
	`{"$schema":"http://json-schema.org/draft-07/schema#","definitions":{"a":{"$id":"#a","not":{"$ref":"#a"}}}}`,
}

var sound = []string{
	`true`,
	`{"properties":{"not":{"$ref":"#"},"$ref":{"items":{"$ref":"#"}}}}`,
	`{"allOf":[{"$ref":"#/$defs/a"},{"$ref":"#/$defs/a"}],"$defs":{"a":{"anyOf":[{"type":"null"},{"items":{"$ref":"#"}}]}}}`,
	`{"$id":"https://a.example/a","$ref":"b","$defs":{"b":{"$id":"b","properties":{"a":{"$ref":"a"}}}}}`,
}

func resolve(text string) (*schemas.Resolved, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal([]byte(text), &schema); err != nil {
		return nil, err
	}
	return schemas.Resolve(&schema)
}

func TestASchemaMayReferToItselfOnlyFurtherDownAValue(t *testing.T) {
	for _, text := range endless {
		_, err := resolve(text)
		require.ErrorContains(t, err, "leads back to itself", text)
	}
	for _, text := range sound {
		_, err := resolve(text)
		assert.NoError(t, err, text)
	}
}

func TestAReferenceToAKeywordThatIsMissingIsAnError(t *testing.T) {
	resolved, err := resolve(`{"$ref":"#/not"}`)
	require.NoError(t, err)
	assert.ErrorContains(t, resolved.Validate(1.0), "can't be applied")
}

// An overflow of the stack is the failure that this looks for.
func FuzzCheckingEnds(f *testing.F) {
	for _, text := range append(endless, sound...) {
		f.Add(text, `{"a":[null,{"a":1}]}`)
	}
	f.Fuzz(func(_ *testing.T, schema, text string) {
		var value any
		if resolved, err := resolve(schema); err == nil && json.Unmarshal([]byte(text), &value) == nil {
			_ = resolved.Validate(value)
		}
	})
}
