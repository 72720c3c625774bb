package elicit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/text/schemas"
	"github.com/harnessd/harness/protocol"
)

const yes, no = "Yes", "No"

// A field is one property of a form.
type field struct {
	name     string
	schema   gjson.Result
	required bool
	labels   []string // of its choices, if it has any
	values   []any
}

// fieldsOf returns a form's fields, in the order in which they were written.
func fieldsOf(form gjson.Result) (fields []field) {
	for name, schema := range form.Get("properties").ForEach {
		f := field{name: name.Str, schema: schema}
		f.required = slices.ContainsFunc(form.Get("required").Array(), func(required gjson.Result) bool { return required.Str == name.Str })
		f.findChoices()
		fields = append(fields, f)
	}
	return fields
}

func (f *field) is(kind string) bool { return f.schema.Get("type").Str == kind }

func (f *field) findChoices() {
	choices := f.schema
	if f.is("boolean") {
		f.labels, f.values = []string{yes, no}, []any{true, false}
	} else if f.is("array") {
		choices = f.schema.Get("items")
	}
	for i, value := range choices.Get("enum").Array() {
		f.labels = append(f.labels, cmp.Or(choices.Get(fmt.Sprint("enumNames.", i)).Str, value.String()))
		f.values = append(f.values, value.Value())
	}
	for _, choice := range choices.Get("[oneOf,anyOf].@flatten").Array() {
		f.labels = append(f.labels, cmp.Or(choice.Get("title").Str, choice.Get("const").String()))
		f.values = append(f.values, choice.Get("const").Value())
	}
}

func (f *field) question() protocol.Question {
	title, fallback := cmp.Or(f.schema.Get("title").Str, f.name), f.schema.Get("default")
	text := strings.TrimSuffix(title+": "+f.schema.Get("description").Str, ": ")
	if fallback.Exists() {
		text += " (" + fallback.String() + " if left empty)"
	}
	return protocol.Question{
		Text: text, Header: title, Options: append([]string{}, f.labels...), Multiple: f.is("array"), Optional: !f.required || fallback.Exists(),
	}
}

// read returns the value of an answer, or nil for a field that is left out. Its error follows the field's name in a sentence.
func (f *field) read(answer protocol.Answer) (any, error) {
	if strings.TrimSpace(strings.Join(answer, "")) == "" {
		if fallback := f.schema.Get("default"); fallback.Exists() || !f.required {
			return fallback.Value(), nil
		}
		return nil, errors.New("needs an answer")
	}
	var values []any
	for _, text := range answer {
		value, err := f.parse(text)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	if f.is("array") {
		return values, f.check(values)
	}
	if len(values) > 1 {
		return nil, errors.New("takes one answer")
	}
	return values[0], f.check(values[0])
}

func (f *field) parse(text string) (any, error) {
	trimmed := strings.TrimSpace(text)
	for i, label := range f.labels {
		if strings.EqualFold(trimmed, label) || trimmed == fmt.Sprint(f.values[i]) {
			return f.values[i], nil
		}
	}
	if len(f.labels) > 0 {
		return nil, errors.New("must be one of " + strings.Join(f.labels, ", "))
	}
	if !f.is("number") && !f.is("integer") {
		return text, nil
	}
	if number := gjson.Parse(trimmed); gjson.Valid(trimmed) && number.Type == gjson.Number {
		return number.Num, nil
	}
	return nil, errors.New("must be a number")
}

// check holds a value to the field's bounds. A schema that can't be read is left for its server to enforce.
func (f *field) check(value any) error {
	var schema jsonschema.Schema
	if json.Unmarshal([]byte(f.schema.Raw), &schema) == nil {
		if resolved, err := schemas.Resolve(&schema); err == nil {
			if err := resolved.Validate(value); err != nil {
				return fmt.Errorf("does not fit: %s", strings.TrimPrefix(err.Error(), "validating root: "))
			}
		}
	}
	return nil
}
