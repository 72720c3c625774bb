package builtin

import (
	"context"
	"fmt"
	"strings"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/settings/skills"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

func (c *conversation) loadSkills() {
	folders := skills.SkillFolders(c.scope(), c.settings.Project)
	for i := range folders {
		folders[i] = c.guarded(folders[i])
	}
	for _, dir := range c.options.SkillDirs {
		folders = append(folders, skills.Folder{Path: c.place.Abs(dir)})
	}
	var problems []error
	c.skills, problems = skills.Load(folders...)
	for _, problem := range problems {
		c.warn("A skill is left out: %v", problem)
	}
	for _, skill := range c.skills {
		if skill.Dir != "" && !skill.From.Project { // a project's skill could be a link to anywhere
			c.policy.Readable = append(c.policy.Readable, fspath.Real(skill.Dir))
		}
	}
}

// skillList returns a line for each skill that the model may use.
func (c *conversation) skillList() string {
	var list strings.Builder
	for _, skill := range c.skills {
		if !skill.UserOnly {
			fmt.Fprintf(&list, "\n- %s: %s", skill.Name, skill.Description)
		}
	}
	return c.keys.String(list.String())
}

func (c *conversation) skill(name string) (skills.Skill, bool) {
	for _, skill := range c.skills {
		if strings.EqualFold(skill.Name, name) {
			return skill, true
		}
	}
	return skills.Skill{}, false
}

func (w *worker) skillTool() tool.Tool {
	type input struct {
		Skill     string `json:"skill"`
		Arguments string `json:"args"`
	}
	const schema = `{"type": "object", "properties": {"skill": {"type": "string"}, "args": {"type": "string"}}, "required": ["skill"]}`
	description := "Get the instructions of a skill that the system prompt lists."
	if w.hasReplacedPrompt() {
		description = "Get the instructions of a skill that fits the task:" + w.skillList()
	}
	return tool.New("Skill", protocol.ToolRead, description, schema, func(in input) (*tool.Call, error) {
		skill, ok := w.skill(strings.TrimPrefix(in.Skill, "/"))
		if !ok {
			return nil, fmt.Errorf("there is no skill %q: use one of those listed", in.Skill)
		}
		if skill.UserOnly {
			return nil, fmt.Errorf("only the user can start %s, by writing /%s", skill.Name, skill.Name)
		}
		return &tool.Call{Effect: tool.Harmless, Subject: skill.Name, Title: "Skill " + skill.Name, Run: func(context.Context, string) tool.Result {
			return tool.Result{Text: skill.Instructions(in.Arguments)}
		}}, nil
	})
}
