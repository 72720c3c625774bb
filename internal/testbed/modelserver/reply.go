package modelserver

import (
	"bytes"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Model is the name of the one model that the server lists. It answers to any name.
const Model = "mock-model"

// Signature goes with every piece of thinking, where the API signs it and does not bind it to the conversation.
const Signature = "c2NyaXB0ZWQ="

// A Reply is what the model answers.
type Reply struct {
	Thinking  []string // streamed a piece at a time, as Text is
	Text      []string
	Calls     []ToolCall
	Shell     string // a command, run by a call of whichever shell tool the request offers
	Truncated bool   // the response ends at the token limit
	Usage     *Usage // nil for [PerReply]
	Ending    string // the API's word for why the response ended, in place of the usual one
	Phase     string // of Text, in the Responses API
	Then      *Reply // more thinking, text and calls in the same response

	Status int               // if set, the reply is this HTTP error
	Error  string            // the error's message; empty for a stock one
	Body   string            // the error's whole body, in place of the API's own form
	Header map[string]string // such as Retry-After

	Pause    time.Duration   // after each piece of Text
	Hold     <-chan struct{} // the stream stops after Text until this is closed
	CutAfter int             // the connection is dropped after this many pieces of Text
}

// A ToolCall is a call that the model makes.
type ToolCall struct {
	ID        string // made up if empty
	Name      string
	Namespace string // of the tool, in the Responses API
	Arguments string // JSON; where an API streams it as text, it need not be valid

	isScript bool // Arguments is JavaScript, for Codex's tool that calls the others
}

// Usage counts tokens. Input leaves out the cache, and Thinking is a part of Output.
// Ollama has no cache and reports it as input; only Messages tells cache writes from input.
type Usage struct {
	Input, Output, CacheRead, CacheWrite, Thinking int64
}

// PerReply returns the usage of a reply that names none.
func PerReply() Usage { return Usage{Input: 100, Output: 20, CacheRead: 50} }

// Total adds up the counts.
func (u Usage) Total() int64 { return u.prompt() + u.Output }

func (u Usage) prompt() int64 { return u.Input + u.CacheRead + u.CacheWrite }

func (u Usage) plus(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.Thinking + v.Thinking}
}

// Say returns a reply of the given pieces of text.
func Say(pieces ...string) Reply { return Reply{Text: pieces} }

// Call returns a reply that calls one tool. Its arguments are encoded as JSON.
func Call(name string, arguments any) Reply {
	return Reply{Calls: []ToolCall{{Name: name, Arguments: string(encode(arguments))}}}
}

// resolve fills in what the script left to the server.
func (r Reply) resolve(request Request) Reply {
	if r.Usage == nil {
		r.Usage = new(PerReply())
	}
	r.Calls = slices.Clone(r.Calls)
	if r.Shell != "" {
		if call, offered := shellCall(request, r.Shell); offered {
			r.Calls = append(r.Calls, call)
		} else {
			r.Text = []string{"No shell tool was offered."}
		}
	}
	for i := range r.Calls {
		if r.Calls[i].ID == "" {
			r.Calls[i].ID = newID("call_")
		}
	}
	if r.Then != nil {
		r.Then = new(r.Then.resolve(request))
	}
	return r
}

// parts returns the reply, and those that follow it in the same response.
func (r Reply) parts() []Reply {
	if r.Then == nil {
		return []Reply{r}
	}
	return append([]Reply{r}, r.Then.parts()...)
}

// inOnePart is for the APIs whose responses have no order but thinking, text, calls.
func (r Reply) inOnePart() Reply {
	for _, part := range r.parts()[1:] {
		r.Thinking = slices.Concat(r.Thinking, part.Thinking)
		r.Text = slices.Concat(r.Text, part.Text)
		r.Calls = slices.Concat(r.Calls, part.Calls)
	}
	r.Then = nil
	return r
}

// ending picks an API's word for why the response ended.
func (r Reply) ending(stop, toolUse, limit string) string {
	switch {
	case r.Ending != "":
		return r.Ending
	case r.Truncated:
		return limit
	case len(r.inOnePart().Calls) > 0:
		return toolUse
	default:
		return stop
	}
}

func shellCall(request Request, command string) (ToolCall, bool) {
	names := []string{"bash", "shell", "exec", "exec_command", "shell_command", "run_shell_command"}
	for _, tool := range request.Tools {
		if tool.Schema != "" && slices.Contains(names, strings.ToLower(tool.Name)) {
			return ToolCall{Name: tool.Name, Arguments: shellArguments(gjson.Parse(tool.Schema), command)}, true
		}
	}
	if bytes.Contains(request.Body, []byte("tools.exec_command")) {
		script := "text(await tools.exec_command(" + string(encode(object{"cmd": command})) + "))"
		return ToolCall{Name: "exec", Arguments: script, isScript: true}, true
	}
	return ToolCall{}, false
}

// shellArguments puts command where schema wants it, and fills the other required fields.
func shellArguments(schema gjson.Result, command string) string {
	fields := schema.Get("properties").Map()
	arguments := object{}
	for _, name := range schema.Get("required").Array() {
		arguments[name.Str] = filler(fields[name.Str])
	}
	key := "command"
	if _, found := fields["cmd"]; found {
		key = "cmd"
	}
	arguments[key] = command
	if fields[key].Get("type").Str == "array" {
		arguments[key] = []string{"sh", "-c", command}
	}
	return string(encode(arguments))
}

func filler(field gjson.Result) any {
	if field.Get(`type.#(=="null")`).Exists() { // as an optional field of a strict tool is
		return nil
	}
	if choice := field.Get("enum.0"); choice.Exists() {
		return choice.Value()
	}
	switch strings.ToLower(field.Get("type").Str) {
	case "boolean":
		return false
	case "integer", "number":
		return 10000
	case "array":
		return []any{}
	case "object":
		return object{}
	default:
		return "Run a command"
	}
}

func newID(prefix string) string { return prefix + rand.Text() }

// halves splits text between two characters, to stream it in two pieces.
func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

// asObject decodes arguments for an API that can't carry them as text.
func asObject(arguments string) any {
	if parsed := gjson.Parse(arguments); gjson.Valid(arguments) && parsed.IsObject() {
		return parsed.Value()
	}
	return object{}
}
