package builtin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/harnessd/harness/agents/builtin/internal/permit"
	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/skills"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
)

// A subAgent is a [SubAgent], with what only a file can say of one.
type subAgent struct {
	SubAgent
	withheld []string       // tools that it does not get
	narrowed []string       // tools that it gets only for the calls that limits allows
	limits   *permit.Policy // nil if its tools have no details, as Bash(git diff:*) has
	maxTurns int
}

// loadSubAgents reads the definitions. A later one replaces an earlier one of its name.
func (c *conversation) loadSubAgents() error {
	c.subAgents = []subAgent{
		{SubAgent: SubAgent{Name: "general-purpose", Description: "has your tools (the default)"}},
		{SubAgent: SubAgent{Name: "explore", Description: "finds and reads code, and changes nothing", Tools: []string{"Read", "Glob", "Grep"}}},
	}
	add := func(sub subAgent) {
		if sub.delegates() && sub.Tools != nil {
			c.warn("The sub-agent %s is not held to its list of tools, since %s does its work. To have it only read, give it the permission mode plan.", sub.Name, sub.Agent)
		}
		c.subAgents = append(slices.DeleteFunc(c.subAgents, func(old subAgent) bool { return strings.EqualFold(old.Name, sub.Name) }), sub)
	}
	for _, folder := range skills.AgentFolders(c.scope(), c.settings.Project) {
		folder = c.guarded(folder)
		for _, path := range folder.Markdown() {
			if sub, err := c.readSubAgent(folder, path); err != nil {
				c.warn("The sub-agent %s is left out: %v", path, err)
			} else {
				add(sub)
			}
		}
	}
	for _, sub := range c.options.SubAgents {
		if err := sub.checkMode(); err != nil {
			return protocol.Errorf(protocol.ErrInvalidParams, "the sub-agent %s: %v", sub.Name, err)
		}
		add(subAgent{SubAgent: sub})
	}
	return nil
}

func (c *conversation) readSubAgent(folder skills.Folder, path string) (sub subAgent, err error) {
	text, err := folder.Read(path)
	if err != nil {
		return sub, err
	}
	d, err := skills.ParseDocument(text)
	if err != nil {
		return sub, err
	}
	if d.Description() == "" {
		return sub, errors.New("it must begin with front matter: a line ---, a description: and another ---")
	}
	if _, guarded := d.Fields["hooks"]; guarded {
		return sub, errors.New("it has hooks of its own, which would not be run: move them to [[hooks]] in config.toml")
	}
	sub.SubAgent = SubAgent{
		Description: d.Description(), Prompt: d.Body, Model: d.Fields["model"], Agent: d.Fields["agent"], PermissionMode: modeNamed(d.Fields["permissionmode"]),
	}
	if folder.OfClaude {
		sub.Model = cmp.Or(sub.Model, "inherit")
	}
	sub.maxTurns, _ = strconv.Atoi(d.Fields["maxturns"]) // without it, the session's limit holds
	for _, name := range listItem().FindAllString(d.Fields["skills"], -1) {
		if skill, ok := c.skill(name); ok && !skill.UserOnly {
			sub.Prompt += "\n\n" + skill.Instructions("")
		}
	}
	sub.Name, err = d.Name(skills.Stem(path))
	return sub, cmp.Or(err, sub.checkMode(), sub.readTools(d, c.place, c.toolEnv))
}

// listItem matches a name, with the detail that may follow it.
var listItem = pattern.New(`[\w*][\w*.-]*(\s?\([^)]*\))?`)

func (s *subAgent) readTools(d skills.Document, place tool.Place, env []string) (err error) {
	var limits settings.Permissions
	var whole []string
	if tools, listed := d.Fields["tools"]; listed && !slices.Contains([]string{"all", "all tools", "inherit"}, strings.ToLower(tools)) {
		s.Tools = []string{}
		for _, item := range listItem().FindAllString(tools, -1) {
			name, detail := toolNamed(item)
			if s.Tools = append(s.Tools, name); detail == "" {
				whole = append(whole, name)
			} else {
				s.narrowed, limits.Allow = append(s.narrowed, name), append(limits.Allow, name+detail)
			}
		}
	}
	s.narrowed = slices.DeleteFunc(s.narrowed, func(name string) bool { return listed(whole, name) })
	for _, item := range listItem().FindAllString(d.Fields["disallowedtools"], -1) {
		if name, detail := toolNamed(item); detail == "" {
			s.withheld = append(s.withheld, name)
		} else {
			limits.Deny = append(limits.Deny, name+detail)
		}
	}
	if s.delegates() && len(s.withheld)+len(limits.Allow)+len(limits.Deny) > 0 {
		return fmt.Errorf("%s would not be held to its limits on tools", s.Agent)
	}
	if s.limits, err = permit.New(limits, place); err == nil {
		s.limits.Env = env
	}
	return err
}

// toolNamed parts a tool's name from its detail, and also knows the names that Claude Code uses.
func toolNamed(item string) (name, detail string) {
	name, detail, _ = strings.Cut(item, "(")
	name = strings.TrimSpace(name)
	name = cmp.Or(map[string]string{"MultiEdit": "Edit", "LS": "Glob", "Agent": "Task"}[name], name)
	if detail == "" || detail == "*)" || name == "Task" { // no sub-agent has that tool
		return name, ""
	}
	return name, "(" + detail
}

// delegates reports whether another agent does the work.
func (s *subAgent) delegates() bool { return s.Agent != "" && s.Agent != Name }

// has reports whether the sub-agent is given a tool. The main agent, which is nil, has them all.
func (s *subAgent) has(name string) bool {
	return s == nil || (s.Tools == nil || listed(s.Tools, name)) && !listed(s.withheld, name)
}

// mayMake reports whether a call is within the details of the sub-agent's tools.
func (s *subAgent) mayMake(name string, call *tool.Call) bool {
	if s == nil || s.limits == nil {
		return true
	}
	verdict, _ := s.limits.Decide(protocol.ModeBypass, name, call)
	return verdict == permit.Allow && (name == "BashOutput" || !listed(s.narrowed, name) || s.limits.Covers(name, call))
}
