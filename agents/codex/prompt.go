package codex

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

func (k *talker) startTurn(t *report.Turn, prompt agents.Prompt) {
	if t.Interrupted {
		t.End(nil)
		return
	}
	t.ServedBy(k.provider)
	t.Started(k.thread, k.model)
	name, rest := quote.SplitCommand(prompt.Text)
	switch {
	case name == "compact":
		k.compact(t, rest)
	case name != "" && k.commands == nil:
		k.listSkills(func(t *report.Turn) { k.startTurn(t, prompt) })
	case slices.ContainsFunc(k.commands, func(command protocol.Command) bool { return command.Name == name }):
		prompt.Text = "$" + name + " " + rest // which is how Codex names a skill
		fallthrough
	default:
		k.sendTurn(prompt)
	}
}

func (k *talker) compact(t *report.Turn, instructions string) {
	if instructions != "" {
		t.Notice(protocol.LevelWarning, "Codex takes no instructions for compacting, so those are left out.")
	}
	k.peer.Call("thread/compact/start", cli.Object{"threadId": k.thread}, must(func(*report.Turn, gjson.Result) {
		k.c.Save(cli.State{ID: k.thread, Planning: k.c.State().Planning})
	}))
}

func (k *talker) sendTurn(prompt agents.Prompt) {
	config := k.c.Config
	params := cli.Object{"threadId": k.thread, "input": input(prompt), "effort": protocol.NonZero(config.Effort)}
	if schema := gjson.ParseBytes(prompt.OutputSchema); schema.Get("type").Str == "object" && isStrict(schema) {
		params["outputSchema"] = prompt.OutputSchema
	}
	// Codex's own plan mode is what makes its model propose a plan. It lasts until another is named.
	planning := config.Lasting && config.PermissionMode == protocol.ModePlan
	if planning || k.c.State().Planning {
		params["collaborationMode"] = cli.Object{
			"mode":     map[bool]string{true: "plan", false: "default"}[planning],
			"settings": cli.Object{"model": k.model, "reasoning_effort": protocol.NonZero(cmp.Or(config.Effort, k.effort))},
		}
	}
	k.peer.Call("turn/start", params, must(func(_ *report.Turn, result gjson.Result) {
		k.turn = result.Get("turn.id").Str
		k.c.SaveID(k.thread) // not before: a thread with no turn is not stored
		k.c.Save(cli.State{ID: k.thread, Planning: planning})
	}))
}

func input(prompt agents.Prompt) []cli.Object {
	parts := []cli.Object{{"type": "text", "text": prompt.Text}}
	for _, image := range prompt.Images {
		parts = append(parts, cli.Object{"type": "image", "url": "data:" + image.MIMEType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)})
	}
	return parts
}

// isStrict reports whether OpenAI is sure to take a schema. It refuses the whole request for one that it can't hold a model to.
func isStrict(schema gjson.Result) bool {
	for keyword := range schema.ForEach {
		if !slices.Contains([]string{"type", "properties", "required", "additionalProperties", "items", "enum", "description", "title"}, keyword.Str) {
			return false
		}
	}
	switch schema.Get("type").Str {
	case "string", "number", "integer", "boolean":
		return true
	case "array":
		return isStrict(schema.Get("items"))
	case "object":
		required := report.Strings(schema.Get("required"))
		for name, property := range schema.Get("properties").ForEach {
			if !slices.Contains(required, name.Str) || !isStrict(property) {
				return false
			}
		}
		return schema.Get("additionalProperties").Type == gjson.False && len(required) == len(schema.Get("properties").Map()) && len(required) > 0
	default:
		return false
	}
}

// listSkills tells the host the commands, and then calls next. If they can't be had, there is only /compact.
func (k *talker) listSkills(next func(*report.Turn)) {
	k.peer.Call("skills/list", cli.Object{}, func(t *report.Turn, list, _ gjson.Result) {
		k.commands = commandsIn(list)
		k.c.Host.Emit(protocol.CommandsUpdated{Commands: k.commands})
		if !t.Ended() {
			next(t)
		}
	})
}

func commands(ctx context.Context, program cli.Program, config agents.Config) ([]protocol.Command, error) {
	list, err := ask(ctx, program, "skills/list", cli.Object{"cwds": []string{config.Dir}})
	return commandsIn(list), err
}

func commandsIn(list gjson.Result) []protocol.Command {
	found := []protocol.Command{{Name: "compact", Description: "Summarise the conversation, to free some of the context"}}
	for _, skill := range list.Get("data.0.skills.#(enabled==true)#").Array() {
		found = append(found, protocol.Command{
			Name: skill.Get("name").Str, Description: report.First(skill, "interface.shortDescription", "shortDescription", "description").Str,
		})
	}
	return found
}
