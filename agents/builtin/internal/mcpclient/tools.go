package mcpclient

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

const (
	mostTools           = 2000 // of one server
	longestDescription  = 2000
	longestInstructions = 8000
)

func (s *server) list(ctx context.Context) (tools []tool.Tool, instructions string, err error) {
	session, err := s.session(ctx)
	if err != nil {
		return nil, "", err
	}
	offered := protocol.OrZero(session.InitializeResult())
	if offered.Capabilities != nil && offered.Capabilities.Tools == nil {
		return nil, "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for listed, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, "", errors.New(s.withoutAddress(err))
		}
		if tools = append(tools, s.adapt(listed)); len(tools) == mostTools {
			break
		}
	}
	slices.SortFunc(tools, func(a, b tool.Tool) int { return strings.Compare(a.Name, b.Name) })
	return tools, quote.CutEnd(strings.TrimSpace(offered.Instructions), longestInstructions), nil
}

func (s *server) adapt(listed *mcp.Tool) tool.Tool {
	var schema json.RawMessage
	if object, ok := listed.InputSchema.(map[string]any); ok {
		schema, _ = json.Marshal(object) // it came from JSON
	}
	readOnly, effect := listed.Annotations != nil && listed.Annotations.ReadOnlyHint, tool.Acts
	if readOnly { // on the server's word alone, so it still needs approval
		effect = tool.Fetches
	}
	return tool.Tool{
		Tool: protocol.Tool{Name: toolName(s.config.Name, listed.Name), Description: quote.CutEnd(listed.Description, longestDescription), InputSchema: schema},
		Kind: protocol.ToolOther, Parallel: readOnly,
		Prepare: func(arguments json.RawMessage) (*tool.Call, error) {
			return &tool.Call{Effect: effect, Title: s.config.Name + ": " + listed.Name, Run: func(ctx context.Context, _ string) tool.Result {
				return s.call(ctx, listed.Name, arguments)
			}}, nil
		},
	}
}

// toolName fits a name to what every model API takes, and keeps it distinct.
func toolName(server, name string) string {
	const longest = 64
	safe := func(text string) string {
		return strings.Map(func(r rune) rune {
			if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
				return r
			}
			return '_'
		}, text)
	}
	full := "mcp__" + safe(server) + "__" + safe(name)
	if len(full) <= longest && safe(name) == name {
		return full
	}
	return fmt.Sprintf("%.57s_%.3x", full, sha256.Sum256([]byte(server+"/"+name)))
}

func (s *server) call(ctx context.Context, name string, arguments json.RawMessage) tool.Result {
	ctx, cancel := s.withCallTimeout(ctx)
	defer cancel()
	session, err := s.session(ctx)
	var answer *mcp.CallToolResult
	if err == nil {
		answer, err = session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	}
	if errors.Is(err, mcp.ErrConnectionClosed) || errors.Is(err, io.EOF) {
		s.awaitEnd(ctx)
	}
	if err != nil {
		return tool.Failf("The MCP server %s failed: %s", s.config.Name, s.withoutAddress(cmp.Or(context.Cause(ctx), err)))
	}
	return convert(answer)
}

func convert(answer *mcp.CallToolResult) tool.Result {
	result := tool.Result{Failed: answer.IsError}
	var texts []string
	for _, content := range answer.Content {
		text := "[content that can't be shown]"
		switch content := content.(type) {
		case *mcp.TextContent:
			text = content.Text
		case *mcp.ImageContent:
			if size := len(content.Data); size > 0 && size <= tool.MaxImage && tool.IsImage(content.MIMEType) {
				result.Images = append(result.Images, protocol.Part{Type: protocol.AttachImage, MIMEType: content.MIMEType, Data: content.Data})
				text = "[image]"
			}
		case *mcp.ResourceLink:
			text = fmt.Sprintf("[%s](%s)", content.Name, content.URI)
		case *mcp.EmbeddedResource:
			if content.Resource != nil {
				text = content.Resource.URI + "\n" + content.Resource.Text
			}
		}
		texts = append(texts, text)
	}
	if len(texts) == 0 && answer.StructuredContent != nil {
		structured, _ := json.Marshal(answer.StructuredContent) // it came from JSON
		texts = append(texts, string(structured))
	}
	result.Text = quote.CutMiddle(strings.Join(texts, "\n"), tool.MaxOutput)
	return result
}
