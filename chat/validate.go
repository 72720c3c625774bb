package chat

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/harnessd/harness/chat/internal/wire"
	"github.com/harnessd/harness/protocol"
)

const mostAttempts = 100

func invalid(field, format string, args ...any) error {
	return protocol.Errorf(protocol.ErrInvalidParams, "%s: %s", field, fmt.Sprintf(format, args...))
}

func validate(params protocol.ChatParams) error {
	if len(params.Candidates) == 0 {
		return invalid("candidates", "name at least one model")
	}
	for i, candidate := range params.Candidates {
		if err := validateCandidate(fmt.Sprintf("candidates[%d]", i), candidate); err != nil {
			return err
		}
	}
	return cmp.Or(validateMessages(params.Messages), validateTools(params.Tools), validateOptions(params))
}

func validateCandidate(field string, c protocol.Candidate) error {
	switch {
	case !slices.Contains([]string{"anthropic", "openai", "google", "ollama"}, c.Provider):
		return invalid(field+".provider", "%q is not one of anthropic, openai, google and ollama; name a compatible service in service", c.Provider)
	case c.Protocol.Provider() != c.Provider:
		return invalid(field+".protocol", "%s has no protocol %q: anthropic has messages, openai responses and chat_completions, google generate_content, ollama ollama_chat", c.Provider, c.Protocol)
	case strings.TrimSpace(c.Model) == "":
		return invalid(field+".model", "is missing")
	case !httpguts.ValidHeaderFieldValue(c.APIKey):
		return invalid(field+".apiKey", "holds a line break or another control character")
	case c.ContextTokens < 0:
		return invalid(field+".contextTokens", "can't be negative")
	}
	if c.Endpoint != "" {
		u, err := url.Parse(c.Endpoint)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			return invalid(field+".endpoint", "must be an http or https URL with no user, query or fragment")
		}
	}
	reserved := []string{"authorization", "x-api-key", "x-goog-api-key", "anthropic-version", "host", "content-length", "content-type", "transfer-encoding"}
	for name, value := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return invalid(field+".headers", "a name or value holds a character that HTTP forbids")
		}
		if slices.Contains(reserved, strings.ToLower(name)) {
			return invalid(field+".headers", "%s can't be replaced; a key goes in apiKey", name)
		}
	}
	return nil
}

func validateMessages(messages []protocol.Message) error {
	if !slices.ContainsFunc(messages, func(m protocol.Message) bool { return m.Role == protocol.RoleUser }) {
		return invalid("messages", "there must be one from the user")
	}
	open := map[string]bool{} // the calls that wait for a result
	for i, message := range messages {
		field := fmt.Sprintf("messages[%d]", i)
		if err := validateContent(field, message); err != nil {
			return err
		}
		switch {
		case message.Role == protocol.RoleTool && !open[message.ToolCallID]:
			return invalid(field+".toolCallId", "must be the id of an unanswered call of the assistant's last message")
		case message.Role == protocol.RoleTool:
			delete(open, message.ToolCallID)
		case len(open) > 0:
			return invalid(field, "each tool call before it needs a message with role tool")
		}
		for _, call := range message.ToolCalls {
			id := cmp.Or(call.ID, call.ProviderID)
			if id == "" || open[id] || call.Name == "" {
				return invalid(field+".toolCalls", "each needs a name and an id of its own")
			}
			open[id] = true
		}
	}
	if len(open) > 0 {
		return invalid("messages", "each tool call of the last turn needs a message with role tool")
	}
	return nil
}

func validateContent(field string, message protocol.Message) error {
	if !slices.Contains([]protocol.Role{protocol.RoleSystem, protocol.RoleUser, protocol.RoleAssistant, protocol.RoleTool}, message.Role) {
		return invalid(field+".role", "%q is not one of system, user, assistant and tool", message.Role)
	}
	if message.Role != protocol.RoleAssistant && len(message.ToolCalls)+len(message.Thinking) > 0 {
		return invalid(field, "only the assistant has toolCalls and thinking")
	}
	empty := true
	for _, part := range message.Content {
		switch {
		case part.Type == protocol.AttachText:
			empty = empty && part.Text == ""
		case part.Type != protocol.AttachImage:
			return invalid(field+".content", "a part's type is text or image, not %q", part.Type)
		case !strings.HasPrefix(part.MIMEType, "image/") || len(part.Data) == 0:
			return invalid(field+".content", "an image needs a mimeType and base64 data")
		case message.Role != protocol.RoleUser && message.Role != protocol.RoleTool:
			return invalid(field+".content", "only the user and tools send images")
		default:
			empty = false
		}
	}
	if empty && message.Role == protocol.RoleUser {
		return invalid(field+".content", "is empty")
	}
	return nil
}

func validateTools(tools []protocol.Tool) error {
	seen := map[string]bool{}
	for i, tool := range tools {
		if !wire.IsName(tool.Name) || len(tool.Name) > 64 || seen[tool.Name] {
			return invalid(fmt.Sprintf("tools[%d].name", i), "must be unique, and at most 64 letters, digits, _ and -")
		}
		if schema := string(tool.InputSchema); schema != "" && schema != "null" && !wire.IsObject(schema) {
			return invalid(fmt.Sprintf("tools[%d].inputSchema", i), "must be a JSON Schema object")
		}
		seen[tool.Name] = true
	}
	return nil
}

func validateOptions(params protocol.ChatParams) error {
	for field, value := range map[string]float64{
		"maxOutputTokens": float64(params.MaxOutputTokens), "temperature": protocol.OrZero(params.Temperature), "timeoutSeconds": params.TimeoutSeconds,
		"retry.baseDelaySeconds": *params.Retry.BaseDelaySeconds, "retry.maxDelaySeconds": *params.Retry.MaxDelaySeconds,
	} {
		if value < 0 || math.IsNaN(value) || math.IsInf(value, 0) {
			return invalid(field, "must be a number, and not negative")
		}
	}
	if params.Retry.MaxAttempts < 1 || params.Retry.MaxAttempts > mostAttempts {
		return invalid("retry.maxAttempts", "must be from 1 to %d", mostAttempts)
	}
	if !slices.Contains([]string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"}, params.Effort) {
		return invalid("effort", "%q is not one of none, minimal, low, medium, high, xhigh and max", params.Effort)
	}
	categories := []protocol.Category{
		protocol.CategoryTransient, protocol.CategoryAuthentication, protocol.CategoryAuthorization, protocol.CategoryBilling,
		protocol.CategoryContextLength, protocol.CategoryInvalidRequest, protocol.CategoryUnsupported,
		protocol.CategoryInvalidResponse, protocol.CategoryConfiguration, protocol.CategoryUnknown,
	}
	for _, category := range params.Fallback.OnErrorCategories {
		if !slices.Contains(categories, category) {
			return invalid("fallback.onErrorCategories", "%q is not one of %v", category, categories)
		}
	}
	return nil
}
