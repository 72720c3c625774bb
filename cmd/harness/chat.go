package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/cmd/harness/internal/mention"
	"github.com/harnessd/harness/cmd/harness/internal/toolset"
	"github.com/harnessd/harness/cmd/harness/internal/tui"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/host/doctor"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
)

const firstRun = `No agent is ready yet. Do one of these, then run harness again:

  Claude Code         npm install -g @anthropic-ai/claude-code && harness login claude
  Codex               npm install -g @openai/codex && harness login codex
  The built-in agent  set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY
  A local model       harness models set ollama/MODEL

harness agents lists the others, and harness doctor checks them.`

type chatOptions struct {
	*choice
	open    protocol.OpenParams
	latest  bool
	images  []string
	schema  string
	tools   string
	timeout time.Duration
}

func chatCommand(a *app) *cobra.Command {
	cmd := a.jsonFlag(&cobra.Command{
		Use: `harness ["PROMPT"]`, Args: promptArgs, ValidArgsFunction: cobra.NoFileCompletions,
		Long: `harness runs any coding agent. Alone, it opens a conversation. With a prompt it takes
one turn and exits: 0 on success, 1 on failure, 2 on misuse, 130 if interrupted.`,
		Example: `  harness
  harness --agent claude "fix the failing test"
  git diff | harness "review this"
  harness init && harness plan "add a --csv flag" && harness run`,
	})
	o := &chatOptions{choice: a.choiceFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVarP(&o.open.Resume, "resume", "r", "", "go on with the session of this `id`; with none, choose from a list")
	flags.StringArrayVarP(&o.images, "image", "i", nil, "show the agent this `file`, with the first message; it may be given again")
	flags.BoolVarP(&o.latest, "continue", "c", false, "go on with this folder's latest conversation")
	flags.StringArrayVar(&o.open.AddDirs, "add-dir", nil, "let the agent work in this `folder` too; it may be given again")
	flags.StringVar(&o.open.SystemPrompt, "system-prompt", "", "add this `text` to the agent's system prompt")
	flags.BoolVar(&o.open.ReplaceSystemPrompt, "replace-system-prompt", false, "have --system-prompt take the place of the agent's own")
	flags.StringVar(&o.schema, "output-schema", "", "have the answer fit the JSON Schema in this `file`, and print it alone")
	flags.StringVar(&o.tools, "tools", "", "offer the agent the commands that this JSON `file` lists, as tools")
	flags.BoolVar(&o.open.Fork, "fork", false, "go on in a copy, and leave the session as it is")
	sessionFlags(cmd, &o.open, "plan", "ask", "accept_edits", "unattended", "bypass")
	timeoutFlag(cmd, &o.timeout)
	complete(cmd, "resume", a.completeSessions)

	cmd.RunE = func(_ *cobra.Command, words []string) error {
		images, err := readImages(o.images)
		if err != nil {
			return err
		}
		tools, err := a.readTools(o)
		if err != nil {
			return err
		}
		defer tools.Close()
		if len(words) == 0 && hasScreen() && !a.asJSON {
			return a.interact(o, tools, images)
		}
		prompt, err := a.readPrompt(words)
		if err != nil {
			return err
		}
		return a.takeTurn(o, tools, prompt, strings.Join(words, " "), images)
	}
	return cmd
}

func readImages(paths []string) (images []protocol.Attachment, err error) {
	for _, path := range paths {
		image, err := mention.Image(path)
		if err != nil {
			return nil, misuse("--image: %v", err)
		}
		images = append(images, image)
	}
	return images, nil
}

func (a *app) readTools(o *chatOptions) (set *toolset.Set, err error) {
	set = &toolset.Set{Service: a.service, Timeout: o.timeout}
	if o.tools == "" {
		return set, nil
	}
	if set.Tools, err = toolset.Read(o.tools, a.scope); err != nil {
		return nil, misuse("--tools: %v", err)
	}
	return set, nil
}

// fromAList is the value of a --resume that has no id.
const fromAList = "?"

// withBareResume gives such a flag its value. A flag whose value is optional could no longer be followed by it after a space.
func withBareResume(root *cobra.Command, args []string) []string {
	if cmd, _, _ := root.Find(args); cmd != root {
		return args
	}
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if (arg == "--resume" || arg == "-r") && (i == len(args)-1 || strings.HasPrefix(args[i+1], "-")) {
			return slices.Insert(slices.Clone(args), i+1, fromAList)
		}
	}
	return args
}

func (a *app) pickConversation() (string, error) {
	if !hasScreen() || a.asJSON {
		return "", misuse("--resume needs an id, as there is no terminal to choose in: harness sessions lists them")
	}
	id, err := tui.PickSession(a.ctx, a.service, a.dir)
	if err == nil && id == "" {
		return "", exitInterrupted
	}
	return id, err
}

func (a *app) open(o *chatOptions, tools *toolset.Set) (session toolset.Opened, err error) {
	params := o.open
	if params.Agent, params.Model, err = o.resolve(); err != nil {
		return session, err
	}
	for i, dir := range params.AddDirs { // a resumed session may be in another folder than the user
		params.AddDirs[i] = config.Resolve(a.dir, dir)
	}
	switch {
	case o.latest && params.Resume != "":
		err = misuse("give either --continue or --resume")
	case o.latest:
		params.Resume, err = a.latestConversation()
	case params.Resume == fromAList:
		params.Resume, err = a.pickConversation()
	case params.Resume != "":
		params.Resume, err = a.sessionID(params.Resume)
	case params.Fork:
		err = misuse("--fork needs a session: add --continue, or --resume ID")
	}
	if err != nil {
		return session, err
	}
	session, err = tools.Open(a.ctx, params)
	return session, a.welcome(params.Agent == "" && params.Resume == "", err)
}

// welcome replaces the refusal that a new user meets, with no agent and no key, by what to do next.
func (a *app) welcome(choseNothing bool, err error) error {
	refusal, ok := errors.AsType[*protocol.Error](err)
	if !ok || !choseNothing || refusal.Code != protocol.ErrAgentUnavailable || !strings.HasPrefix(refusal.Message, "no agent is ready") {
		return err
	}
	if faults := doctor.Faults(a.ctx, a.service.Service, settings.Resolve(a.scope)); len(faults) > 0 {
		return errors.Join(faults...)
	}
	a.note(firstRun)
	return exitFailure
}

func (a *app) latestConversation() (string, error) {
	list, err := a.service.List(a.ctx, protocol.SessionListParams{Cwd: a.dir})
	if err != nil {
		return "", err
	}
	for _, session := range list.Sessions {
		if session.Title != "" && session.Agent != "" { // a run's session has neither
			return session.SessionID, nil
		}
	}
	return "", misuse("there is no conversation in %s to continue: start one, or see harness sessions list --all", a.dir)
}

// folderOf returns where a session works, which for a resumed one may not be here.
func (a *app) folderOf(session protocol.SessionParams) string {
	status, err := a.service.Status(a.ctx, session)
	if err != nil {
		return a.dir
	}
	return status.Cwd
}

func (a *app) interact(o *chatOptions, tools *toolset.Set, images []protocol.Attachment) error {
	if o.timeout != 0 {
		return misuse("--timeout is for one turn: add a prompt")
	}
	if o.schema != "" {
		return misuse("--output-schema is for one turn: add a prompt")
	}
	opened, err := a.open(o, tools)
	if err != nil {
		return err
	}
	session := protocol.SessionParams{SessionID: opened.SessionID}
	conversation := tui.Conversation{Service: a.service, Session: opened.OpenResult, Scope: a.scope.In(a.folderOf(session)), Flags: o.open, Tools: tools, Attachments: images}
	if opened.Warning != "" {
		conversation.Warnings = append(conversation.Warnings, opened.Warning)
	}
	if s, err := settings.Resolve(conversation.Scope).User(); err == nil { // the session could not have opened otherwise
		var problems []error
		conversation.Skills, problems = a.installedSkills(s)
		for _, problem := range problems {
			conversation.Warnings = append(conversation.Warnings, problem.Error())
		}
	}
	session.SessionID, err = tui.Chat(a.ctx, conversation)
	kept, leaveErr := a.service.Leave(context.Background(), session)
	if kept {
		a.note(show.Dim("To go on: harness --resume " + session.SessionID))
	}
	return errors.Join(err, leaveErr, a.ctx.Err())
}
