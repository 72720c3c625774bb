package eval

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/tools/txtar"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
)

// Each task is one archive, so that no tool takes its files for the project's own.
//
//go:embed bench/*.txtar
var benchFiles embed.FS

// bench returns Harness-Bench. A test reads every task of it.
func bench() (tasks []Task) {
	names, _ := fs.Glob(benchFiles, "bench/*.txtar")
	for _, name := range names {
		text, _ := benchFiles.ReadFile(name)
		task, _ := parseArchive(strings.TrimSuffix(path.Base(name), ".txtar"), strings.ReplaceAll(string(text), "\r\n", "\n"))
		tasks = append(tasks, task)
	}
	return tasks
}

// The folders of an archive.
const (
	startFiles  = "start/"  // what the agent is given
	hiddenFiles = "hidden/" // laid over its work for the check
	fixFiles    = "fix/"    // the reference fix
)

func parseArchive(name, text string) (Task, error) {
	// A marker with a space after it would be no marker, and its hidden file would be shown as part of the one before.
	archive := txtar.Parse(regexp.MustCompile(`(?m)^(-- .+ --)[ \t]+$`).ReplaceAll([]byte(text), []byte("$1")))
	comment := regexp.MustCompile(`(?m)^[ \t]+$`).ReplaceAll(archive.Comment, nil)
	head, prompt, _ := strings.Cut(strings.TrimSpace(string(comment)), "\n\n")
	task, check := Task{Name: name, Prompt: strings.TrimSpace(prompt), agentTime: defaultAgentTime}, ""
	for line := range strings.Lines(head) {
		switch key, value, _ := strings.Cut(line, ":"); strings.ToLower(strings.TrimSpace(key)) {
		case "needs":
			task.needs = strings.Fields(strings.ReplaceAll(value, ",", " "))
		case "check":
			check = strings.TrimSpace(value)
		default:
			return task, fmt.Errorf("%.40q is neither needs: nor check:; a blank line goes before the prompt", strings.TrimSpace(line))
		}
	}
	if check == "" || task.Prompt == "" {
		return task, errors.New("it must begin with a line check: COMMAND, a blank line, and the prompt")
	}
	for _, file := range archive.Files {
		folder, rest, _ := strings.Cut(file.Name, "/")
		if folder += "/"; folder != startFiles && folder != hiddenFiles && folder != fixFiles || !filepath.IsLocal(rest) {
			return task, fmt.Errorf("the file %q must lie in %s, %s or %s", file.Name, startFiles, hiddenFiles, fixFiles)
		}
	}
	task.setOut = func(_ context.Context, dir string) (workplace, error) {
		return workplace{
			fix: func(context.Context) error { return lay(archive, fixFiles, dir) },
			judge: func(ctx context.Context, policy *sandbox.Policy) (judgement, error) {
				if err := lay(archive, hiddenFiles, dir); err != nil {
					return judgement{output: err.Error()}, nil // the agent's work is in the way
				}
				return runCheck(ctx, policy, proc.Shell(check, dir, proc.Environ()), defaultCheckTime)
			},
		}, lay(archive, startFiles, dir)
	}
	return task, nil
}

// lay writes one folder of the archive into dir, through no link that leads out of it.
func lay(archive *txtar.Archive, folder, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range archive.Files {
		name, ok := strings.CutPrefix(file.Name, folder)
		if !ok {
			continue
		}
		if err := errors.Join(root.RemoveAll(name), root.MkdirAll(path.Dir(name), 0o755), root.WriteFile(name, file.Data, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
