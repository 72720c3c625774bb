package records

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
)

// A Teller sends events to whoever follows the run, without secrets.
type Teller struct {
	Emit    func(protocol.Event)
	Secrets redact.Secrets
	Told    *sync.Map // the notices that the run gives only once
}

// Notify sends a notice.
func (t Teller) Notify(level protocol.Level, format string, args ...any) {
	t.Emit(protocol.Notice{Level: level, Message: t.Secrets.String(fmt.Sprintf(format, args...))})
}

// Warn sends a warning.
func (t Teller) Warn(format string, args ...any) { t.Notify(protocol.LevelWarning, format, args...) }

// WarnOnce sends a warning that would otherwise come with every iteration.
func (t Teller) WarnOnce(format string, args ...any) {
	t.WarnOnceOf(fmt.Sprintf(format, args...), format, args...)
}

// WarnOnceOf sends only the first warning about a subject, however the later ones are worded.
func (t Teller) WarnOnceOf(subject, format string, args ...any) {
	if _, told := t.Told.LoadOrStore(subject, true); !told {
		t.Warn(format, args...)
	}
}

// Receipts are where one attempt leaves its events and its evidence. Their paths are given from the project.
type Receipts struct {
	Teller
	Project               Project
	Dir, Prompts, LogFile string
}

// ReceiptsOf returns the receipts of an iteration's attempt. A racer has a name of its own for them.
func ReceiptsOf(project Project, teller Teller, e Entry, racer string) Receipts {
	return Receipts{
		Teller: teller, Project: project, Dir: path.Join(e.ReceiptsDir, racer), Prompts: path.Join(e.ContextDir, racer),
		LogFile: ".ralph/logs/" + strings.TrimSuffix(e.AttemptID+"-"+racer, "-") + ".log",
	}
}

// MakeFolders spares the first receipt and the first prompt the wait for theirs. Those say why, if one can't be made.
func (r Receipts) MakeFolders() {
	if r.Project.CheckThere() == nil {
		_, _ = os.MkdirAll(r.Project.Path(r.Prompts), 0o755), os.MkdirAll(r.Project.Path(r.Dir), 0o755)
	}
}

// Write stores a receipt.
func (r Receipts) Write(name string, value any) {
	if r.Project.CheckThere() != nil {
		return
	}
	if err := WriteJSON(r.Project.Path(path.Join(r.Dir, name)), value, Crash); err != nil {
		r.Warn("a receipt could not be written: %v", err)
	}
}

// Keep stores what is about to be taken out of the tree, and returns where. It is
// not masked, since it must give back the exact bytes, so only its owner can read it.
func (r Receipts) Keep(name string, data []byte) (saved string, err error) {
	saved = path.Join(r.Dir, name)
	return saved, replace(r.Project.Path(saved), data, 0o600, PowerLoss)
}

// Copy stores a record that another machine made, under its path from the project. It may hold what [Receipts.Keep] did.
func (r Receipts) Copy(name string, data []byte) error {
	if err := r.Project.CheckThere(); err != nil {
		return err
	}
	return replace(r.Project.Path(name), data, 0o600, Crash)
}

// Kept returns what [Receipts.Keep] has stored under name, if anything.
func (r Receipts) Kept(name string) []byte {
	data, _ := os.ReadFile(r.Project.Path(path.Join(r.Dir, name)))
	return data
}

// OpenLog stores a turn's prompt, and opens the attempt's log.
func (r Receipts) OpenLog(name, prompt string) (*os.File, error) {
	if err := r.Project.CheckThere(); err != nil {
		return nil, err
	}
	log := r.Project.Path(r.LogFile)
	err := Replace(r.Project.Path(path.Join(r.Prompts, name)), []byte(r.Secrets.String(prompt)), Crash)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(log), 0o755)); err != nil {
		return nil, fmt.Errorf("the iteration's records can't be written: %w", err)
	}
	return os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}
