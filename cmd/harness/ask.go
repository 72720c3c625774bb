package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

// A responder is the host, in this process or another, whose agent asks.
type responder interface {
	RespondToPermission(ctx context.Context, params protocol.PermissionParams) (protocol.OKResult, error)
	RespondToQuestion(ctx context.Context, params protocol.QuestionParams) (protocol.OKResult, error)
}

// An asker puts a session's approvals and questions to the user. With no terminal it refuses them at once.
type asker struct {
	*app
	host     responder
	dir      string
	session  protocol.SessionParams
	attended bool
	stdin    *bufio.Reader
	hinted   bool
}

// see asks if the event is a request. After an interrupt nothing is answered, since another client still may.
func (k *asker) see(event protocol.Event) (err error) {
	switch e := event.(type) {
	case protocol.PermissionRequested:
		params := protocol.PermissionParams{SessionParams: k.session, PermissionID: e.PermissionID}
		params.Decision, params.Message = k.decide(e)
		if k.ctx.Err() == nil {
			_, err = k.host.RespondToPermission(k.ctx, params)
		}
	case protocol.QuestionRequested:
		params := protocol.QuestionParams{SessionParams: k.session, QuestionID: e.QuestionID, Answers: k.answer(e.Questions)}
		if k.ctx.Err() == nil {
			_, err = k.host.RespondToQuestion(k.ctx, params)
		}
	}
	return err
}

func (k *asker) decide(request protocol.PermissionRequested) (decision protocol.Decision, message string) {
	if !k.attended {
		if !k.hinted {
			k.warn("refused, as there is no terminal to ask at: to let the agent act, add --permission-mode accept_edits or unattended; no mode answers for an ask rule of yours")
		}
		k.hinted = true
		return protocol.Deny, "Nobody is there to ask."
	}
	k.ring()
	k.note(show.Caveats(request)...)
	k.note(show.Request(k.dir, request.ToolStarted)...)
	k.note(show.Dim("Always allows " + show.Line(request.Always) + ", for this session."))
	switch reply := k.read("Allow it? [y]es, [a]lways, [N]o, or say what to do instead: "); strings.ToLower(reply) {
	case "y", "yes":
		return protocol.Allow, ""
	case "a", "always":
		return protocol.AllowAlways, ""
	case "", "n", "no":
		return protocol.Deny, ""
	default:
		return protocol.Deny, reply
	}
}

func (k *asker) answer(questions []protocol.Question) (answers []protocol.Answer) {
	if !k.attended {
		return nil
	}
	k.ring()
	for _, question := range questions {
		k.note(show.Bold(show.Question(question)))
		for i, option := range question.Options {
			line := fmt.Sprintf("  %d. %s", i+1, show.Line(option))
			if i < len(question.Descriptions) {
				line += "  " + show.Dim(show.Line(question.Descriptions[i]))
			}
			k.note(line)
		}
		reply := k.read("A number, or your own words: ")
		switch {
		case reply != "":
			answers = append(answers, chosen(question, reply))
		case question.Optional:
			answers = append(answers, protocol.Answer{})
		default:
			return nil
		}
	}
	return answers
}

// ring calls a user who has turned to another window.
func (k *asker) ring() { fmt.Fprint(os.Stderr, "\a") }

// chosen returns the options that reply numbers, or else its words.
func chosen(question protocol.Question, reply string) (answer protocol.Answer) {
	for _, i := range show.Numbered(question, reply) {
		answer = append(answer, question.Options[i])
	}
	if answer == nil {
		return protocol.Answer{reply}
	}
	return answer
}

// read returns a line from the terminal, or "" if the turn is interrupted first.
func (k *asker) read(prompt string) string {
	if k.ctx.Err() != nil {
		return ""
	}
	if k.stdin == nil {
		k.stdin = bufio.NewReader(os.Stdin)
	}
	fmt.Fprint(k.err, show.Warn(prompt))
	typed := make(chan string, 1)
	go func() {
		line, _ := k.stdin.ReadString('\n') // the end of input is an empty answer
		typed <- strings.TrimSpace(line)
	}()
	select {
	case line := <-typed:
		return line
	case <-k.ctx.Done():
		k.note("")
		return ""
	}
}
