// Package strict fits tools to OpenAI's strict mode, in which the model can only write arguments that match the schema.
package strict

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Fits reports whether strict mode takes a tool's schema as it is: plain types, in closed objects that require all their properties.
func Fits(schema json.RawMessage) bool {
	const deepest = 10
	root := gjson.ParseBytes(schema)
	return root.Get("type").Str == "object" && fits(root, deepest)
}

func fits(schema gjson.Result, depth int) bool {
	keywords := []string{"type", "description", "title", "enum", "properties", "required", "additionalProperties", "items", "minimum", "maximum", "minItems", "maxItems"}
	for keyword := range schema.ForEach {
		if !slices.Contains(keywords, keyword.Str) {
			return false
		}
	}
	switch {
	case depth == 0 || !schema.Get("type").Exists():
		return false
	case has(schema.Get("type"), "array"):
		return fits(schema.Get("items"), depth-1)
	case !has(schema.Get("type"), "object"):
		return true
	}
	for name, property := range schema.Get("properties").Map() {
		if !has(schema.Get("required"), name) || !fits(property, depth-1) {
			return false
		}
	}
	return schema.Get("properties").IsObject() && schema.Get("additionalProperties").Type == gjson.False
}

// has takes one word or a list of them.
func has(words gjson.Result, word string) bool {
	return slices.ContainsFunc(words.Array(), func(item gjson.Result) bool { return item.Str == word })
}

// Close returns a schema in which every property is required, and may be null if it was optional.
// It is for a tool that takes null for a missing argument, and has no use for unknown ones.
func Close(schema json.RawMessage) json.RawMessage {
	return json.RawMessage(closed(gjson.ParseBytes(schema)))
}

// closed sets paths that are there, in valid JSON, so sjson can't fail.
func closed(schema gjson.Result) string {
	text := schema.Raw
	if items := schema.Get("items"); items.IsObject() {
		text, _ = sjson.SetRaw(text, "items", closed(items))
	}
	if !schema.Get("properties").IsObject() {
		return text
	}
	names := []string{}
	for name, property := range schema.Get("properties").ForEach {
		inner := closed(property)
		if kind := property.Get("type").Str; !has(schema.Get("required"), name.Str) {
			inner, _ = sjson.Set(inner, "type", []string{kind, "null"})
			if property.Get("enum").IsArray() {
				inner, _ = sjson.Set(inner, "enum.-1", nil)
			}
		}
		text, _ = sjson.SetRaw(text, "properties."+gjson.Escape(name.Str), inner)
		names = append(names, name.Str)
	}
	text, _ = sjson.Set(text, "required", names)
	text, _ = sjson.Set(text, "additionalProperties", false)
	return text
}
