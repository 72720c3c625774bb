package records

import (
	"bytes"
	"os"
)

// A trialNote says where the worktree for trying the gates is, so that it can be removed after a crash.
type trialNote struct {
	Version  int    `json:"version"`
	Worktree []byte `json:"worktree"` // bytes, since a path need not be UTF-8
}

// WriteTrial notes in file where a trial worktree is.
func WriteTrial(file, worktree string) error {
	return WriteJSON(file, trialNote{Version, []byte(worktree)}, Crash)
}

// ReadTrial returns the worktree that file names. A note without a version is the bare path.
func ReadTrial(file string) (worktree string, err error) {
	data, err := os.ReadFile(file)
	if err != nil || !bytes.HasPrefix(data, []byte("{")) {
		return string(data), err
	}
	var note trialNote
	err = ReadJSON(file, &note)
	return string(note.Worktree), err
}
