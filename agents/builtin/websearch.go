package builtin

import (
	"context"
	"fmt"
	"strings"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/agents/builtin/internal/web"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

func (w *worker) canSearchWeb() bool {
	return w.models[0].isMakers() || w.settings.Web.SearchURL != ""
}

func (w *worker) webSearchTool() tool.Tool {
	return tool.New("WebSearch", protocol.ToolFetch, "Search the web.", querySchema, func(in query) (*tool.Call, error) {
		return &tool.Call{Effect: tool.Fetches, Title: "Search the web: " + in.Query, Run: func(ctx context.Context, _ string) tool.Result {
			text, err := w.searchWeb(ctx, in.Query)
			if err != nil {
				return tool.Failf("The search failed: %v", err)
			}
			return tool.Result{Text: text}
		}}, nil
	})
}

// searchWeb uses the configured service, or else the provider's search in a request of its own,
// so that the conversation holds nothing that another provider could not take.
func (w *worker) searchWeb(ctx context.Context, query string) (string, error) {
	if set := w.settings.Web; set.SearchURL != "" {
		service := web.Service{URL: set.SearchURL, KeyHeader: set.SearchKeyHeader}
		if set.SearchKeyEnv != "" {
			service.Key = proc.Getenv(w.config.Env, set.SearchKeyEnv)
		}
		return service.Search(ctx, query)
	}
	prompt := protocol.Text("Search the web for this, and report briefly what the sources say: " + query)
	result := w.generate(ctx, w.models[0], protocol.ChatParams{Messages: []protocol.Message{{Role: protocol.RoleUser, Content: prompt}}, WebSearch: true}, nil)
	if result.Error != nil {
		return "", result.Error
	}
	var out strings.Builder
	out.WriteString(result.Content + "\n")
	for _, source := range result.Sources {
		fmt.Fprintf(&out, "\n- [%s](%s)", source.Title, source.URL)
	}
	return quote.CutMiddle(out.String(), tool.MaxOutput), nil
}
