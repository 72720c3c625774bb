package modelserver

import (
	"fmt"

	"github.com/tidwall/gjson"
)

// strictToolsAreClosed wants every object of a strict tool to require all its properties, and to have no others:
// https://platform.openai.com/docs/guides/function-calling#strict-mode
func strictToolsAreClosed(_ Request, body gjson.Result) string {
	for _, tool := range body.Get("tools.#(strict==true)#").Array() {
		if !isClosed(tool.Get("parameters")) {
			return fmt.Sprintf("Invalid schema for function '%s': 'additionalProperties' must be false, and 'required' must have every key.", tool.Get("name"))
		}
	}
	return ""
}

func isClosed(schema gjson.Result) bool {
	properties := schema.Get("properties").Map()
	for _, property := range properties {
		if !isClosed(property) {
			return false
		}
	}
	if schema.Get("items").Exists() {
		return isClosed(schema.Get("items"))
	}
	return !schema.Get("properties").Exists() || schema.Get("additionalProperties").Type == gjson.False && len(schema.Get("required").Array()) == len(properties)
}
