package sessions

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/internal/text/schemas"
	"github.com/harnessd/harness/protocol"
)

const (
	maxSchema = 256 << 10
	// corrections is how often an agent is asked again for an answer that fits.
	corrections = 2
)

// resolveSchema reads a JSON Schema that a client sent as the named param. It fetches nothing that the schema refers to.
func resolveSchema(param string, raw json.RawMessage) (*schemas.Resolved, error) {
	if len(raw) > maxSchema {
		return nil, invalid("%s: it is over %d KiB, which is the limit", param, maxSchema>>10)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(raw, &schema); err != nil {
		return nil, invalid("%s: it is not a JSON Schema: %v", param, err)
	}
	// The library refuses to check a value by a draft that it doesn't know, and the keywords in common use mean the same in all.
	if !strings.Contains(schema.Schema, "draft-07") {
		schema.Schema = ""
	}
	resolved, err := schemas.Resolve(&schema)
	if err != nil {
		return nil, invalid("%s: %v; a $ref must lead to another part of the schema itself", param, err)
	}
	return resolved, nil
}

// expect has the prompt ask for an answer in a schema, if there is one.
func (in *userInput) expect(schema json.RawMessage) (err error) {
	if len(schema) == 0 || string(schema) == "null" {
		return nil
	}
	if in.schema, err = resolveSchema("outputSchema", schema); err != nil {
		return err
	}
	if err := checkTypes(in.schema.Schema()); err != nil {
		return err
	}
	in.prompt.OutputSchema = schema
	in.prompt.Text += "\n\n" + askForJSON(schema)
	return nil
}

// checkTypes refuses a misspelt type in the parts that an answer must have. No answer could fit, and every try is paid for.
func checkTypes(schema *jsonschema.Schema) error {
	if schema == nil {
		return nil
	}
	if !slices.Contains([]string{"", "object", "array", "string", "number", "integer", "boolean", "null"}, schema.Type) {
		return invalid("outputSchema: the type %.60q is none of object, array, string, number, integer, boolean and null", schema.Type)
	}
	err := checkTypes(schema.Items)
	for _, name := range schema.Required {
		err = cmp.Or(err, checkTypes(schema.Properties[name]))
	}
	return err
}

func askForJSON(schema json.RawMessage) string {
	return fenced("Your final message is read by a program. It must be one JSON value and nothing else, which fits this JSON Schema", string(schema))
}

// answerInSchema takes the turn, and then any further ones that it needs for an answer that fits. All are on the one bill.
func (s *Session) answerInSchema(activity *Activity, job Job, input userInput, iteration int) (Result, error) {
	schema, raw := input.schema, input.prompt.OutputSchema
	result, err := s.takeTurn(activity, job, input, iteration)
	for tries := 0; schema != nil && err == nil && result.Status == protocol.StatusSucceeded; tries++ {
		output, misfit := fit(result.Text, schema)
		if misfit == nil {
			result.Output = &output
			break
		}
		if tries == corrections {
			result.fail(protocol.CodeInvalidResponse, fmt.Errorf("the answer does not fit outputSchema after %d tries: %w", tries+1, misfit))
			break
		}
		text := fmt.Sprintf("That answer can't be used: %s. Change nothing more, and give it again.\n\n%s", quote.Line(misfit.Error(), 2000), askForJSON(raw))
		if s.isDefault() { // each of its turns starts afresh
			job.PermissionMode, text = protocol.ModePlan, fenced("An agent has answered", result.Text)+"\n\n"+text
		}
		before := result
		result, err = s.takeTurn(activity, job, userInput{
			text: text, prompt: agents.Prompt{Text: text, OutputSchema: raw}, traceparent: input.traceparent,
			spent: protocol.UsageUpdated{Usage: before.Usage, CostUSD: before.CostUSD, AssumedUSD: before.AssumedUSD},
		}, iteration)
		if err != nil {
			before.fail(protocol.CodeInvalidConfiguration, err)
			return before, nil
		}
		result.goOnFrom(before)
	}
	return result, err
}

// goOnFrom adds what the step's earlier turns have left. A turn's figures hold theirs already, unless it was stopped before it began.
func (r *Result) goOnFrom(before Result) {
	r.Usage, r.CostUSD, r.AssumedUSD = cmp.Or(r.Usage, before.Usage), cmp.Or(r.CostUSD, before.CostUSD), cmp.Or(r.AssumedUSD, before.AssumedUSD)
	r.Text = cmp.Or(r.Text, before.Text)
	if before.Denials == nil {
		return
	}
	later := protocol.OrZero(r.Denials)
	r.Denials = &protocol.Denials{Count: before.Denials.Count + later.Count, Calls: slices.Clone(before.Denials.Calls)}
	for _, denial := range later.Calls {
		listDenial(r.Denials, denial)
	}
}

// fit returns the JSON of an answer, which a model may have put in a code fence.
func fit(answer string, schema *schemas.Resolved) (json.RawMessage, error) {
	text := strings.TrimSpace(answer)
	if _, fencedOn, found := strings.Cut(text, "```"); found && !json.Valid([]byte(text)) {
		_, text, _ = strings.Cut(fencedOn[:max(strings.LastIndex(fencedOn, "```"), 0)], "\n")
	}
	var value any
	if json.Unmarshal([]byte(text), &value) != nil {
		return nil, errors.New("it is not JSON")
	}
	if err := schema.Validate(value); err != nil {
		return nil, err
	}
	return json.RawMessage(strings.TrimSpace(text)), nil
}
