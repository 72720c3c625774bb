package codex

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// commandLeavesSandbox reports whether a command that Codex asks about may run with more rights than its sandbox gives.
func (k *talker) commandLeavesSandbox(request gjson.Result) bool {
	approvals, _ := policy(k.c)
	if approvals != askAlways || report.First(request, "reason", "additionalPermissions", "networkApprovalContext").Exists() {
		return true
	}
	// Here Codex asks about every command, and one that would leave with no reason given looks like the rest.
	return !staysInSandbox(endOfFile(k.records[request.Get("threadId").Str]))
}

// staysInSandbox looks in a thread's record for the model's calls that have no output yet.
// It reports whether there are some, and all are commands or scripts that say nothing of permissions.
func staysInSandbox(record []byte) bool {
	open := map[string]gjson.Result{}
	for line := range bytes.Lines(record) {
		item := gjson.GetBytes(line, "payload")
		switch item.Get("type").Str {
		case "task_started":
			clear(open)
		case "function_call", "custom_tool_call":
			open[item.Get("call_id").Str] = item
		case "function_call_output", "custom_tool_call_output":
			delete(open, item.Get("call_id").Str)
		}
	}
	for _, call := range open {
		runs := slices.Contains([]string{"exec", "exec_command", "shell", "shell_command"}, call.Get("name").Str)
		asks := gjson.Get(call.Get("arguments").Str, "sandbox_permissions").Str
		if !runs || asks != "" && asks != "use_default" || report.Mentions(call.Get("input").Str, "sandbox_permissions", "escalat") {
			return false
		}
	}
	return len(open) > 0
}

// endOfFile returns the last part of a file, or nothing if it can't be read.
func endOfFile(path string) []byte {
	const most = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-most, io.SeekEnd) // a shorter file is read from its start
	data, _ := io.ReadAll(file)
	return data
}

// editLeavesSandbox reports whether a patch would write where a sandboxed command can't.
func (k *talker) editLeavesSandbox(call protocol.ToolStarted, request gjson.Result) bool {
	approvals, _ := policy(k.c)
	if approvals != askAlways || report.First(request, "reason", "grantRoot").Exists() {
		return true
	}
	return slices.ContainsFunc(call.Changes, func(change protocol.Change) bool {
		return !isWritable(fspath.Resolve(k.c.Config.Dir, change.Path), append([]string{k.c.Config.Dir}, k.c.Config.AddDirs...))
	})
}

// isWritable reports whether a path leads, through any symlinks, to a part of the roots that the sandbox does not guard.
func isWritable(path string, roots []string) (inside bool) {
	for _, root := range roots {
		within, err := filepath.Rel(fspath.Real(root), fspath.Real(path))
		top, _, _ := strings.Cut(filepath.ToSlash(within), "/")
		if slices.Contains(guardedFolders(), top) {
			return false
		}
		inside = inside || err == nil && top != ".."
	}
	return inside
}

// guardedFolders returns the folders of a project that the sandbox keeps read only.
func guardedFolders() []string { return []string{".git", ".codex", ".agents", ".aws"} }

const strictProfile = "harness-read-only"

// needsStrictProfile reports whether the user has rules that could let a command out of a read-only session's sandbox.
func needsStrictProfile(c *cli.Conversation) bool {
	if c.Config.PermissionMode != protocol.ModePlan {
		return false
	}
	folders := []string{configDir(c.Program)}
	for dir := c.Config.Dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		folders = append(folders, filepath.Join(dir, ".codex"))
	}
	return slices.ContainsFunc(folders, func(folder string) bool {
		rules, _ := os.ReadDir(filepath.Join(folder, "rules"))
		return len(rules) > 0
	})
}

// hiddenFile returns the one file that the strict profile hides. Codex lets
// no command out of a sandbox that hides a file, whatever a rule says.
func hiddenFile(c *cli.Conversation) string { return filepath.Join(configDir(c.Program), "auth.json") }
