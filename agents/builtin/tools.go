package builtin

import (
	"path"
	"slices"
	"strings"

	"github.com/harnessd/harness/agents/builtin/internal/files"
	"github.com/harnessd/harness/agents/builtin/internal/search"
	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/agents/builtin/internal/web"
	"github.com/harnessd/harness/protocol"
)

// manyTools is the number of MCP tools above which their schemas are loaded on demand.
const manyTools = 20

func (c *conversation) checkTools() error {
	names := []string{"Read", "Write", "Edit", "Bash", "BashOutput", "Glob", "Grep", "WebFetch", "WebSearch", "Task", "Skill", "TodoWrite", "AskUserQuestion", "ExitPlanMode"}
	builtIn := len(names)
	for _, t := range c.options.Tools {
		if t.Name == "" || t.Run == nil || slices.Contains(names[builtIn:], t.Name) {
			return protocol.Errorf(protocol.ErrInvalidParams, "tools: %q needs a name of its own and a Run function", t.Name)
		}
		names = append(names, t.Name)
	}
	for _, name := range c.options.OnlyTools {
		if !slices.Contains(names, name) {
			return protocol.Errorf(protocol.ErrInvalidParams, "tools: %q is not one of %s", name, strings.Join(names, ", "))
		}
	}
	return nil
}

func (w *worker) ownTools() []tool.Tool {
	hidden := func(root, file string) bool {
		return w.policy.Hides(root, file) || w.checkFile(tool.Reads, file) != nil
	}
	searcher := search.Searcher{Place: w.place, Env: w.toolEnv, Hidden: hidden}
	fetcher := web.Fetcher{Admit: w.checkURL, AllowPrivate: w.settings.Web.AllowPrivate, Restricted: func(host string) bool { return w.policy.Restricted("WebFetch", tool.Fetches, host) }}
	tools := slices.Concat(files.Tools(w.place, w.config.Buffers, w.config.State != ""), w.shell.Tools(), searcher.Tools(), []tool.Tool{fetcher.Tool(), w.skillTool()})
	if w.canSearchWeb() {
		tools = append(tools, w.webSearchTool())
	}
	if w.sub == nil {
		tools = append(tools, w.taskTool(), w.todoTool())
	}
	if w.sub == nil && w.isAttended() {
		tools = append(tools, w.questionTool())
	}
	tools = slices.DeleteFunc(tools, func(t tool.Tool) bool {
		replaced := slices.ContainsFunc(w.options.Tools, func(own Tool) bool { return own.Name == t.Name })
		return replaced || w.options.OnlyTools != nil && !listed(w.options.OnlyTools, t.Name)
	})
	for _, own := range w.options.Tools {
		tools = append(tools, own.adapt())
	}
	return w.forSubAgent(tools)
}

func (w *worker) forSubAgent(tools []tool.Tool) []tool.Tool {
	return slices.DeleteFunc(tools, func(t tool.Tool) bool { return !w.sub.has(t.Name) })
}

// listed reports whether one of the patterns names a tool. BashOutput goes with Bash, and the tools of a server with its name.
func listed(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern, name := strings.ToLower(pattern), strings.ToLower(name)
		matched, _ := path.Match(pattern, name)
		return matched || pattern == "bash" && name == "bashoutput" || strings.HasPrefix(pattern, "mcp__") && strings.HasPrefix(name, pattern+"__")
	})
}

// available returns all the tools that can be called, and those of them whose schemas wait for ToolSearch.
func (w *worker) available() (all, deferred []tool.Tool) {
	own, remote := w.tools, w.forSubAgent(w.mcp.Tools())
	if w.proposesPlans() && (w.options.OnlyTools == nil || listed(w.options.OnlyTools, "ExitPlanMode")) {
		own = append(slices.Clip(own), w.planTool())
	}
	if len(remote) <= manyTools {
		return slices.Concat(own, remote), nil
	}
	return slices.Concat(own, []tool.Tool{w.toolSearch(remote)}, remote), remote
}

func (w *worker) tool(name string) (tool.Tool, bool) {
	all, _ := w.available()
	return find(all, name)
}

func find(tools []tool.Tool, name string) (tool.Tool, bool) {
	if i := slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name }); i >= 0 {
		return tools[i], true
	}
	return tool.Tool{}, false
}

// offered returns the tools that the model is sent.
func (w *worker) offered() []tool.Tool {
	for _, problem := range w.mcp.Problems() {
		w.notice(protocol.LevelWarning, "%s", problem)
	}
	all, deferred := w.available()
	shown := all[:len(all)-len(deferred)]
	for _, name := range w.loaded {
		if t, ok := find(deferred, name); ok {
			shown = append(slices.Clip(shown), t)
		}
	}
	var offered []tool.Tool
	for _, t := range shown {
		if _, twice := find(offered, t.Name); !twice {
			offered = append(offered, t)
		}
	}
	return offered
}

type query struct {
	Query string `json:"query"`
}

const querySchema = `{"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}`
