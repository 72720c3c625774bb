package eval

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/textfile"
)

const (
	largestDataset = 512 << 20
	instanceTime   = 30 * time.Minute
)

// An instance is what the agent may know of a row of SWE-bench. The row's patches and hints are not read.
type instance struct {
	ID      string `json:"instance_id"`
	Repo    string `json:"repo"`
	Base    string `json:"base_commit"`
	Problem string `json:"problem_statement"`
}

// A prediction is a line of the file that SWE-bench's own evaluation grades.
type prediction struct {
	ID    string `json:"instance_id"`
	Model string `json:"model_name_or_path"`
	Patch string `json:"model_patch"`
}

func readInstances(path, remote string) ([]Task, error) {
	text, _, err := textfile.Read(path, largestDataset)
	if err != nil {
		return nil, err
	}
	if exists(remote) {
		if remote, err = filepath.Abs(remote); err != nil {
			return nil, err
		}
	}
	tasks, err := parseInstances(text, remote)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return tasks, nil
}

// parseInstances reads JSON lines, or one JSON list.
func parseInstances(text []byte, remote string) (tasks []Task, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		if !json.Valid(text) { // the decoder would take a list that was cut short for a whole one
			return nil, errors.New("it begins as a JSON list, and is not a whole one; fetch it again")
		}
		_, _ = decoder.Token() // the bracket
	}
	for decoder.More() {
		var row instance
		if err := decoder.Decode(&row); err != nil {
			return nil, fmt.Errorf("instance %d: %w", len(tasks)+1, err)
		}
		isCommit := len(row.Base) >= 40 && strings.Trim(row.Base, "0123456789abcdef") == ""
		if row.ID == "" || row.Problem == "" || !isCommit || !filepath.IsLocal(row.Repo) {
			return nil, fmt.Errorf("instance %d needs an instance_id, a problem_statement, a repo as OWNER/NAME and a whole base_commit", len(tasks)+1)
		}
		tasks = append(tasks, Task{
			Name: row.ID, agentTime: instanceTime, needs: []string{"git"}, predicts: true,
			Prompt: "Change the code in this repository to resolve the issue below.\n\n" + row.Problem,
			setOut: func(ctx context.Context, dir string) (workplace, error) { return row.checkOut(ctx, remote, dir) },
		})
	}
	return tasks, nil
}

// checkOut fetches the base commit alone, so that the real fix can't be read from later history.
func (i instance) checkOut(ctx context.Context, remote, dir string) (workplace, error) {
	git := func(ctx context.Context, args ...string) (string, error) {
		return output(ctx, dir, append([]string{"git", "-c", "core.autocrlf=false"}, args...)...)
	}
	for _, args := range [][]string{
		{"init", "--quiet"},
		{"fetch", "--quiet", "--depth=1", "--no-tags", "--", strings.TrimSuffix(remote, "/") + "/" + i.Repo, i.Base},
		{"checkout", "--quiet", "--detach", i.Base},
	} {
		if _, err := git(ctx, args...); err != nil {
			return workplace{}, err
		}
	}
	return workplace{judge: func(ctx context.Context, _ *sandbox.Policy) (judgement, error) {
		if _, err := git(ctx, "add", "--all"); err != nil {
			return judgement{}, err
		}
		patch, err := git(ctx, "diff-index", "--cached", "--patch", "--binary", i.Base) // which the user's diff settings don't change
		return judgement{output: patch}, err
	}}, nil
}
