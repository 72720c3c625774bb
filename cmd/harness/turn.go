package main

import (
	"context"
	"encoding/json"
	"os"

	"github.com/harnessd/harness/cmd/harness/internal/mention"
	"github.com/harnessd/harness/cmd/harness/internal/toolset"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/textfile"
	"github.com/harnessd/harness/protocol"
)

// takeTurn sends a prompt. Only the words that were typed can mention files, and not what was piped in.
func (a *app) takeTurn(o *chatOptions, tools *toolset.Set, prompt, typed string, images []protocol.Attachment) error {
	schema, err := readSchema(o.schema)
	if err != nil {
		return err
	}
	opened, err := a.open(o, tools)
	if err != nil {
		return err
	}
	if opened.Warning != "" {
		a.warn(opened.Warning)
	}
	session := protocol.SessionParams{SessionID: opened.SessionID}
	p := &printer{app: a, dir: a.folderOf(session), streams: isTerminal(os.Stdout) && schema == nil, onlyJSON: schema != nil}
	asker := &asker{app: a, host: a.service, dir: p.dir, session: session, attended: isTerminal(os.Stdin) && isTerminal(os.Stderr)}
	params := protocol.StepParams{WorkParams: protocol.WorkParams{SessionParams: session, TimeoutSeconds: o.timeout.Seconds()}, Prompt: &prompt, OutputSchema: schema}
	params.Attachments = append(images, mention.Attachments(typed, p.dir, proc.UserHome(a.scope.Env))...)
	result, err := a.service.Follow(a.ctx, params, func(envelope protocol.Envelope) {
		p.see(envelope)
		tools.See(a.ctx, p.dir, envelope)
		_ = asker.see(envelope.Event) // it fails only once the turn has stopped waiting, which its events show
	})
	if err != nil {
		_, _ = a.service.Leave(context.Background(), session) // err says what matters
		return err
	}
	if !a.asJSON {
		p.finish(result, opened.SessionID)
	}
	switch {
	case result.Status == protocol.StatusSucceeded:
		return nil
	case a.ctx.Err() != nil:
		return a.ctx.Err()
	}
	return exitFailure
}

func readSchema(path string) (json.RawMessage, error) {
	const largestSchema = 1 << 20
	if path == "" {
		return nil, nil
	}
	text, _, err := textfile.Read(path, largestSchema)
	if err == nil {
		err = json.Unmarshal(text, new(any))
	}
	if err != nil {
		return nil, misuse("--output-schema: %s can't be read as JSON: %v", path, err)
	}
	return text, nil
}
