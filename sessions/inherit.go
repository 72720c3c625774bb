package sessions

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/store/journal"
	"github.com/harnessd/harness/protocol"
)

// A fork or an import has a history from before its first event. It keeps a copy, so that its parent can be deleted.

// inherit copies the conversation of the session that this one is a fork of.
func (s *Session) inherit(parentID string) error {
	parent, err := s.manager.storeOf(parentID)
	if err != nil {
		return err
	}
	var lines []byte
	for line, err := range journal.Lines(parent.turnsPath(), 0) {
		if err != nil {
			return err
		}
		lines = append(append(lines, line...), '\n')
	}
	return errors.Join(s.store.appendTurns(lines), s.store.writeInherited(func(add func(line []byte)) error {
		for _, path := range []string{parent.inheritedPath(), parent.eventsPath()} {
			for line, err := range journal.Lines(path, 0) {
				if err != nil {
					return err
				}
				if !slices.Contains([]string{"raw", "stdout_line", "stderr_line", "terminal_output"}, gjson.GetBytes(line, "type").Str) {
					add(line)
				}
			}
		}
		return nil
	}))
}

// writeInherited stores the numbered events that fill adds, and numbers them again from 1.
func (st *store) writeInherited(fill func(add func(line []byte)) error) error {
	file, err := os.OpenFile(st.inheritedPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	out, seq := bufio.NewWriter(file), 0
	err = fill(func(line []byte) {
		_, unnumbered, _ := bytes.Cut(line, []byte(","))
		seq++
		_, _ = fmt.Fprintf(out, "{\"seq\":%d,%s\n", seq, unnumbered) // Flush reports a failure
	})
	return errors.Join(err, out.Flush(), file.Close())
}

// Import opens a session that goes on with a conversation from the agent's own store.
// An agent that can fork leaves the original as it is.
func (m *Manager) Import(ctx context.Context, params protocol.ImportParams) (*Session, error) {
	if params.Transport == protocol.TransportPTY {
		return nil, invalid("transport: import the conversation first, and then resume the session in a terminal")
	}
	if params.Resume != "" || params.Fork {
		return nil, invalid("resume: it names a session of ours, and so can't go with agentSessionId")
	}
	dir, env := m.absolute(params.Cwd), proc.MergeEnv(m.options.Env, params.Env)
	agent, err := m.options.FindAgent(params.Agent, dir, env, false)
	if err != nil {
		return nil, err
	}
	about := agent.Describe()
	importer, imports := agent.(agents.Importer)
	if !imports || !about.Capabilities.Import {
		return nil, invalid("agent: %s has no conversations to import", about.Name)
	}
	imported := settings{}.forAgent(about)
	if imported.State = params.AgentSessionID; about.Capabilities.Fork {
		imported.Fork = &forkPoint{Imported: true}
	}
	s, err := m.start(ctx, m.newStore(imported), agent, params.OpenParams)
	if err != nil {
		return nil, err
	}
	if err := contain(func() error { return s.takeIn(ctx, importer, params.AgentSessionID) }); err != nil {
		return nil, errors.Join(err, m.Delete(s.ID()))
	}
	return s, nil
}

// takeIn makes the messages of a conversation the session's history.
func (s *Session) takeIn(ctx context.Context, importer agents.Importer, id string) error {
	l, err := s.conversation(ctx)
	if err != nil {
		return err
	}
	// An agent may load the project's plugins to read a conversation, so it gets the session's sandbox.
	messages, err := importer.Messages(ctx, s.Dir(), l.env, id)
	if err != nil {
		return err
	}
	agent, secrets := l.agent.Name, s.stream.secrets()
	var records []byte
	err = s.store.writeInherited(func(add func(line []byte)) error {
		for i, message := range messages {
			text := secrets.String(message.Text)
			record, envelope := turnRecord{Agent: agent, Text: text}, protocol.Envelope{Seq: 1, Time: time.Now(), SessionID: s.ID()}
			envelope.Event = protocol.TextDelta{MessageID: fmt.Sprint("imported-", i), Text: text}
			if message.FromUser {
				record, envelope.Event = turnRecord{Prompt: text}, userInput{text: text}.event()
				s.entitle(text)
			}
			line, _ := envelope.MarshalJSON() // text always encodes
			add(line)
			line, _ = json.Marshal(record)
			records = append(append(records, line...), '\n')
		}
		return nil
	})
	return errors.Join(err, s.store.appendTurns(records))
}
