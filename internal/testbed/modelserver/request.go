package modelserver

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// An API is one of the wire protocols served.
type API string

// The APIs, by the names that chat candidates give them.
const (
	Messages        API = "messages"
	Responses       API = "responses"
	ChatCompletions API = "chat_completions"
	Gemini          API = "generate_content"
	Ollama          API = "ollama_chat"
)

// A dialect translates between one API and the neutral forms.
type dialect struct {
	read    func(request *Request, body gjson.Result)
	write   func(request Request, reply Reply) (whole object, stream []frame)
	failure func(status int, message string) object
}

func apiFor(path string) (API, bool) {
	for suffix, api := range map[string]API{
		"/messages": Messages, "/responses": Responses, "/chat/completions": ChatCompletions,
		":generateContent": Gemini, ":streamGenerateContent": Gemini, "/api/chat": Ollama,
	} {
		if strings.HasSuffix(path, suffix) {
			return api, true
		}
	}
	return "", false
}

func dialectOf(api API) dialect {
	return map[API]dialect{
		Messages:        {readMessages, writeMessages, messagesFailure},
		Responses:       {readResponses, writeResponses, openAIFailure},
		ChatCompletions: {readChat, writeChat, openAIFailure},
		Gemini:          {readGemini, writeGemini, geminiFailure},
		Ollama:          {readOllama, writeOllama, ollamaFailure},
	}[api]
}

// A Request is a request for a model response, in the same form for every API.
type Request struct {
	API    API
	Path   string
	Header http.Header
	Body   []byte // as it was sent

	Model    string
	Stream   bool
	System   string
	Messages []Message
	Tools    []Tool
}

// A Role is who a [Message] is from.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	ToolRole  Role = "tool" // the result of one call
)

// A Message is one entry of a request's history.
type Message struct {
	Role   Role
	Text   string
	Images int
	Calls  []ToolCall // of an assistant
	CallID string     // of a tool's result, where the API has ids
}

// A Tool is a function that the request offers to the model.
type Tool struct {
	Name   string
	Schema string // JSON
}

// UserTurns returns the text of each user message that contains marker. Agents add
// user messages of their own, and a marker tells the test's prompts from those.
func (r Request) UserTurns(marker string) []string {
	var turns []string
	for _, m := range r.Messages {
		if m.Role == User && strings.Contains(m.Text, marker) {
			turns = append(turns, m.Text)
		}
	}
	return turns
}

// Results returns the tool results that follow the last user message that contains marker.
func (r Request) Results(marker string) []Message {
	var results []Message
	for _, m := range r.Messages {
		switch {
		case m.Role == User && strings.Contains(m.Text, marker):
			results = nil
		case m.Role == ToolRole:
			results = append(results, m)
		}
	}
	return results
}

// Offers reports whether the request offers the named tool.
func (r Request) Offers(name string) bool {
	return slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Name == name })
}

// add files a message under the neutral name of its role, and drops an empty one from the user.
func (r *Request) add(role string, m Message) {
	switch role {
	case "system", "developer":
		r.System = strings.TrimPrefix(r.System+"\n"+m.Text, "\n")
		return
	case "assistant", "model":
		m.Role = Assistant
	case "tool":
		m.Role = ToolRole
	default:
		m.Role = User
		if m.Text == "" && m.Images == 0 {
			return
		}
	}
	r.Messages = append(r.Messages, m)
}

// readContent reads a string, or a list of parts in the form of any API.
func readContent(content gjson.Result) Message {
	if content.Type == gjson.String {
		return Message{Text: content.Str}
	}
	var m Message
	var texts []string
	for _, part := range content.Array() {
		if text := part.Get("text"); text.Exists() && !part.Get("thought").Bool() {
			texts = append(texts, text.Str)
		}
		if strings.Contains(part.Get("type").Str, "image") || part.Get("inlineData").Exists() {
			m.Images++
		}
	}
	m.Text = strings.Join(texts, "\n")
	return m
}
