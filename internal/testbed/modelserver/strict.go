package modelserver

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/text/pattern"
)

// A rule returns the error with which an API refuses a request, or "". Its comment says where that is on record.
type rule func(r Request, body gjson.Result) string

func (r Request) refusal() string {
	rules := map[API][]rule{
		Messages:        {callsAreAnswered, schemasArePlain, blocksAreSound, thinkingSuitsTheModel, userSpeaksLast, thinkingIsAsItWas},
		Responses:       {callsAreAnswered, schemasArePlain, reasoningIsWhole, strictToolsAreClosed},
		ChatCompletions: {callsAreAnswered, schemasArePlain, reasoningSuitsTheService},
		Gemini:          {responsesMatchCalls, callsAreSigned},
	}[r.API]
	body := gjson.ParseBytes(r.Body)
	for _, check := range rules {
		if refusal := check(r, body); refusal != "" {
			return refusal
		}
	}
	return ""
}

// service returns the first word of the path, by which a client chooses a compatible service.
func (r Request) service() string { return strings.Split(r.Path, "/")[1] }

var versioned = pattern.New(`^([a-z]+)-(?:[a-z]+-)?(\d)(?:[-.](\d)\b)?`)

// isAtLeast reports whether the model is of the brand, and of the given version or a later one.
func (r Request) isAtLeast(brand string, major, minor int) bool {
	found := versioned.Groups(r.Model)
	if found == nil || found[1] != brand {
		return false
	}
	itsMajor, _ := strconv.Atoi(found[2])
	itsMinor, _ := strconv.Atoi(found[3]) // 0 if it has none
	return slices.Compare([]int{itsMajor, itsMinor}, []int{major, minor}) >= 0
}

// callsAreAnswered wants each call's result before the user speaks again, and no result without a call.
// Messages: https://www.claudeoverflow.org/q/claude-api-tool-use-tool-results-must-immediately-follow-ass
// Responses: https://github.com/openai/codex/issues/93 and https://github.com/cline/cline/issues/9288
// Chat Completions: https://github.com/QwenLM/qwen-code/issues/606
func callsAreAnswered(r Request, _ gjson.Result) string {
	var open []string
	for _, m := range r.Messages {
		switch {
		case m.Role == ToolRole && m.CallID == "" && r.API == Responses: // which is how Codex reminds the model of a goal
		case m.Role == ToolRole && !slices.Contains(open, m.CallID):
			return "No tool call found for function call output with call_id " + m.CallID + "."
		case m.Role == ToolRole:
			open = slices.DeleteFunc(open, func(id string) bool { return id == m.CallID })
		case len(open) > 0 && r.API != Responses && (m.Role == User || r.API == ChatCompletions):
			return "Tool calls were found without their results immediately after: " + strings.Join(open, ", ") + "."
		}
		for _, call := range m.Calls {
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return "No tool output found for function call " + open[0] + "."
	}
	return ""
}

// schemasArePlain holds at Anthropic and at OpenAI: https://github.com/makenotion/notion-mcp-server/issues/340
func schemasArePlain(r Request, _ gjson.Result) string {
	for i, tool := range r.Tools {
		if len(gjson.Get(tool.Schema, "[oneOf,allOf,anyOf]").Array()) > 0 {
			return fmt.Sprintf("tools.%d.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level", i)
		}
	}
	return ""
}

// reasoningIsWhole wants each reasoning item as it was given, and before the item that it led to.
// Nothing after it: https://github.com/anomalyco/opencode/issues/2610
// Nothing stored: https://github.com/earendil-works/pi/issues/5059
// Another's content: https://github.com/Wei-Shaw/sub2api/issues/3138
func reasoningIsWhole(_ Request, body gjson.Result) string {
	items := body.Get("input").Array()
	for i, item := range items {
		id, content := item.Get("id").Str, item.Get("encrypted_content").Str
		switch {
		case item.Get("type").Str != "reasoning":
		case i == len(items)-1 || items[i+1].Get("role").Str == "user":
			return fmt.Sprintf("Item '%s' of type 'reasoning' was provided without its required following item.", id)
		case content == "" && body.Get("store").Type == gjson.False:
			return fmt.Sprintf("Item with id '%s' not found. Items are not persisted when store is set to false.", id)
		case content != "" && content != Signature:
			return "The encrypted content could not be verified."
		}
	}
	return ""
}

// reasoningSuitsTheService holds each compatible service to its own field.
// Groq and Cerebras: https://github.com/NousResearch/hermes-agent/issues/34716, which is of Cerebras; Groq words it alike
// DeepSeek: https://github.com/deepseek-ai/deepseek-harness/discussions/739
// OpenRouter: src/chat/convert-to-openrouter-chat-messages.ts of https://github.com/OpenRouterTeam/ai-sdk-provider
func reasoningSuitsTheService(r Request, body gjson.Result) string {
	for i, message := range body.Get("messages").Array() {
		hasContent := message.Get("reasoning_content").Exists()
		details := message.Get(`reasoning_details.#(type=="reasoning.text")#`).Array()
		switch r.service() {
		case "groq", "cerebras":
			if hasContent {
				return fmt.Sprintf("'messages.%d' : property 'reasoning_content' is unsupported", i)
			}
		case "deepseek":
			if !hasContent && message.Get("tool_calls.0").Exists() {
				return "The reasoning_content in the thinking mode must be passed back to the API."
			}
		case "openrouter":
			unsigned := slices.ContainsFunc(details, func(d gjson.Result) bool { return d.Get("signature").Str != Signature })
			if unsigned || len(details) == 0 && message.Get("reasoning").Str != "" {
				return fmt.Sprintf("messages.%d.content.0: Invalid `signature` in `thinking` block", i)
			}
		}
	}
	return ""
}

// responsesMatchCalls is Gemini's form of [callsAreAnswered]: https://github.com/google-gemini/gemini-cli/issues/3814
func responsesMatchCalls(_ Request, body gjson.Result) string {
	calls := 0
	for _, content := range append(body.Get("contents").Array(), gjson.Result{}) {
		if len(content.Get("parts.#.functionResponse").Array()) != calls {
			return "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn."
		}
		calls = len(content.Get("parts.#.functionCall").Array())
	}
	return ""
}

// callsAreSigned wants, from Gemini 3 on, a signature on the first call of each step since the user last spoke:
// https://docs.cloud.google.com/vertex-ai/generative-ai/docs/thought-signatures
func callsAreSigned(r Request, body gjson.Result) string {
	if !r.isAtLeast("gemini", 3, 0) {
		return ""
	}
	for _, content := range slices.Backward(body.Get("contents").Array()) {
		if content.Get("role").Str == "user" && len(content.Get("parts.#.functionResponse").Array()) == 0 {
			break
		}
		if first := content.Get("parts.#(functionCall)"); first.Exists() && first.Get("thoughtSignature").Str == "" {
			return "Function call is missing a thought_signature in functionCall parts."
		}
	}
	return ""
}
