package claude

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// greeting starts the program away from any project, only for its reply to the greeting.
func greeting(ctx context.Context, program cli.Program, args ...string) (gjson.Result, error) {
	query := &greetingQuery{}
	args = slices.Concat(twoWayArgs(), []string{"--strict-mcp-config", "--no-session-persistence"}, args)
	err := program.Query(ctx, args, func(*cli.Conversation) cli.Talker { return query })
	return query.reply, err
}

type greetingQuery struct{ reply gjson.Result }

func (*greetingQuery) Send(_ *report.Turn, stdin io.Writer, _ agents.Prompt) {
	control(stdin, cli.Object{"subtype": "initialize"})
}

func (*greetingQuery) Interrupt(*report.Turn) bool { return false }

func (q *greetingQuery) Line(t *report.Turn, line gjson.Result) {
	if line.Get("type").Str == "control_response" {
		q.reply = line.Get("response.response")
		t.End(nil)
	}
}

func models(ctx context.Context, program cli.Program) ([]protocol.Model, error) {
	reply, err := greeting(ctx, program)
	userSettings, _ := os.ReadFile(filepath.Join(configDir(program), "settings.json"))
	return cli.WithDefault(modelsIn(reply), cmp.Or(program.Getenv("ANTHROPIC_MODEL"), gjson.GetBytes(userSettings, "model").Str)), err
}

func modelsIn(greeting gjson.Result) (models []protocol.Model) {
	for _, model := range greeting.Get("models").Array() {
		id := model.Get("value").Str
		models = append(models, protocol.Model{
			ID: id, Name: model.Get("displayName").Str, Default: id == "default",
			Efforts: new(report.Strings(model.Get("supportedEffortLevels"))), Inputs: &[]string{"text", "image"},
		})
	}
	return models
}

// commands names the project as an added folder, whose skills are read but whose hooks and settings are not.
func commands(ctx context.Context, program cli.Program, config agents.Config) ([]protocol.Command, error) {
	args := []string{"--settings", `{"disableAllHooks":true}`}
	if !distrusts(program, config) {
		args = append(args, "--add-dir", config.Dir)
	}
	reply, err := greeting(ctx, program, args...)
	return commandsIn(reply), err
}

func commandsIn(holder gjson.Result) []protocol.Command {
	found := []protocol.Command{}
	for _, command := range holder.Get("commands").Array() {
		if name := command.Get("name").Str; !strings.HasPrefix(name, "_") { // those are for its own use
			found = append(found, protocol.Command{Name: name, Description: command.Get("description").Str, Hint: command.Get("argumentHint").Str})
		}
	}
	return found
}

// checkModel goes by the CLI's own list, which has only the latest models. Anthropic's service is sure to lack only those of other makers.
func checkModel(ctx context.Context, program cli.Program, model string) protocol.Compatibility {
	isAlias := !strings.ContainsAny(strings.TrimSuffix(model, "[1m]"), "0123456789/")
	if !isAlias && !strings.HasPrefix(strings.ToLower(model), "claude-") && callsAnthropic(ctx, program) {
		return protocol.Compatibility{
			Status: protocol.Unsupported, FallbackModel: new("default"),
			Reason: "Claude Code calls Anthropic, which has no model " + model + ". Name one as Claude Code does, such as sonnet or opus.",
		}
	}
	reply, err := greeting(ctx, program)
	if err != nil {
		return cli.Unsure("Claude Code did not list its models: " + err.Error())
	}
	if slices.Contains(report.Strings(reply.Get("[models.#.value,models.#.resolvedModel].@flatten")), model) {
		login := map[bool]string{true: "subscription", false: "api_key"}[reply.Get("account.subscriptionType").Str != ""]
		return protocol.Compatibility{Status: protocol.Supported, Reason: "Claude Code lists " + model + " for this login.", AuthModes: []string{login}}
	}
	found := cli.Unsure("Claude Code does not list " + model + ", though its service may have it.")
	found.FallbackModel = protocol.NonZero(reply.Get("models.0.value").Str)
	return found
}

func callsAnthropic(ctx context.Context, program cli.Program) bool {
	status, _ := program.Output(ctx, "auth", "status") // it exits 1 when logged out
	return gjson.Get(status, "apiProvider").Str == "firstParty" && !mayUseGateway(program)
}

// mayUseGateway reports whether the environment, or any settings that hold in its folder PWD, may send requests elsewhere.
func mayUseGateway(program cli.Program) bool {
	project := filepath.Join(program.Getenv("PWD"), ".claude")
	return program.HasAny("ANTHROPIC_BASE_URL") || slices.ContainsFunc([]string{
		filepath.Join(configDir(program), "settings.json"), filepath.Join(project, "settings.json"), filepath.Join(project, "settings.local.json"),
		"/etc/claude-code/managed-settings.json", "/Library/Application Support/ClaudeCode/managed-settings.json",
	}, func(path string) bool {
		settings, _ := os.ReadFile(path)
		return report.Mentions(string(settings), "BASE_URL", "CLAUDE_CODE_USE_", "modelOverrides")
	})
}
