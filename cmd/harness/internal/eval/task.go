// Package eval runs agents on tasks, each in a scratch copy, and checks their work.
package eval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/textfile"
)

const (
	defaultAgentTime = 15 * time.Minute
	defaultCheckTime = 5 * time.Minute
	largestTaskFile  = 4 << 20
	outputKept       = 4 << 10
)

// A Task is a prompt, and a way to set its work out and to judge it.
type Task struct {
	Name   string `json:"name"`
	Prompt string `json:"prompt"`

	agentTime   time.Duration
	needs       []string // programs
	unsupported string   // why it can't be run at all
	predicts    bool     // it is graded elsewhere, from a patch
	setOut      func(ctx context.Context, dir string) (workplace, error)
}

// A workplace is one copy of a task, in the folder dir that it was set out in.
type workplace struct {
	briefing string // added to the prompt
	fix      func(context.Context) error
	judge    func(context.Context, *sandbox.Policy) (judgement, error) // a check on this machine runs under the policy, if there is one
	close    func()
}

type judgement struct {
	passed bool
	output string // the check's tail, or the patch of a task that predicts
}

// Options say how tasks from elsewhere are set out.
type Options struct {
	Engine string // docker, or a program with the same commands
	Remote string // the address or folder under which OWNER/REPO is found
}

// Load reads the tasks at paths, or Harness-Bench if there is none. If there are globs, a task's name must match one.
func Load(paths, globs []string, options Options) ([]Task, error) {
	var tasks []Task
	if len(paths) == 0 {
		tasks = bench()
	}
	for _, path := range paths {
		found, err := load(path, options, true)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("%s holds no task: docs/EVAL.md gives the three forms", path)
		}
		tasks = append(tasks, found...)
	}
	for _, glob := range globs {
		if !slices.ContainsFunc(tasks, func(task Task) bool { return task.matches(glob) }) {
			return nil, fmt.Errorf("no task's name matches %q: --list shows them", glob)
		}
	}
	return slices.DeleteFunc(tasks, func(task Task) bool { return len(globs) > 0 && !slices.ContainsFunc(globs, task.matches) }), nil
}

func (t Task) matches(glob string) bool {
	matched, _ := path.Match(glob, t.Name) // a broken glob matches nothing, which is reported
	return matched
}

// load reads one file or task folder. If the user named it, it may be a folder of them.
func load(path string, options Options, named bool) ([]Task, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	var task Task
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case exists(path, "task.toml"), exists(path, "task.yaml"):
		task, err = readTerminalBench(path, options.Engine)
	case info.IsDir() && named:
		return loadFolder(path, options)
	case extension == ".txtar":
		var text string
		if text, err = readText(path); err == nil {
			task, err = parseArchive(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), text)
		}
	case named && (extension == ".json" || extension == ".jsonl"):
		return readInstances(path, options.Remote)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return []Task{task}, nil
}

func loadFolder(dir string, options Options) (tasks []Task, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		found, err := load(filepath.Join(dir, entry.Name()), options, false)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, found...)
	}
	return tasks, err
}

func exists(elements ...string) bool {
	_, err := os.Stat(filepath.Join(elements...))
	return err == nil
}

func readText(elements ...string) (string, error) {
	return textfile.ReadLF(filepath.Join(elements...), largestTaskFile)
}

// obstacle says why the task can't be run on this machine, or is empty.
func (t Task) obstacle() string {
	for _, program := range t.needs {
		if _, err := proc.LookPath(program, proc.Environ()); err != nil {
			return "it needs " + program + ", which is not installed"
		}
	}
	return t.unsupported
}

// inScratch sets the task out in a new folder for use, and removes it afterwards.
func (t Task) inScratch(ctx context.Context, use func(dir string, w workplace) error) error {
	dir, err := os.MkdirTemp("", "harness-eval-")
	if err != nil {
		return err
	}
	defer func() { _ = fspath.RemoveFolder(dir) }() // the result matters more than a temporary folder
	w, err := t.setOut(ctx, dir)
	if w.close != nil {
		defer w.close()
	}
	if err != nil {
		return fmt.Errorf("it could not be set out: %w", err)
	}
	return use(dir, w)
}

// runCheck runs a check, which fails if it outlasts its time.
func runCheck(ctx context.Context, policy *sandbox.Policy, command proc.Command, limit time.Duration) (judgement, error) {
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	tail := proc.NewTail(outputKept)
	code, err := policy.Run(timed, command, nil, tail, tail)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return judgement{output: fmt.Sprintf("%s\nThe check did not end within %s.", tail, limit)}, nil
	}
	return judgement{err == nil && code == 0, tail.String()}, err
}

func output(ctx context.Context, dir string, argv ...string) (string, error) {
	env := proc.Setenv(proc.WithoutRepository(proc.Environ()), "GIT_TERMINAL_PROMPT=0")
	out, err := proc.Output(ctx, proc.Command{Argv: argv, Dir: dir, Env: env}, nil)
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		exit.Stderr = causeFirst(exit.Stderr)
	}
	return string(out), err
}

// causeFirst moves the line that says why a program failed before its warnings and progress, since a table shows one line.
func causeFirst(stderr string) string {
	lines := strings.Split(stderr, "\n")
	cause := len(lines) - 1
	for i, line := range lines {
		if errorLine.MatchString(line) {
			cause = i
		}
	}
	first := lines[cause]
	return strings.Join(slices.Insert(slices.Delete(lines, cause, cause+1), 0, first), "\n")
}

// errorLine matches how docker, podman and git begin a line that says why they failed.
var errorLine = regexp.MustCompile(`(?i)^(\w+: )?(error|fatal|cannot|failed|permission denied)\b`)
