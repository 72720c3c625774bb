package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/proc"
)

// A HookError is a commit that one of the user's git hooks turned down.
type HookError struct{ Hook, Output string }

func (e *HookError) Error() string { return "the " + e.Hook + " hook refused the commit: " + e.Output }

// HooksDir returns the folder in which git looks for this work tree's hooks.
func (r *Repo) HooksDir() string { return r.hooksDir(r.settings()) }

func (r *Repo) hooksDir(s settings) string {
	if folder, ok := r.hooksInGitDir(s); ok {
		return folder
	}
	return r.pathSetting(s, "core.hookspath", filepath.Join(r.CommonDir, "hooks"))
}

// hooksInGitDir is for a setting such as .git/hooks. In a linked worktree .git is a file, so git would find no hook there.
func (r *Repo) hooksInGitDir(s settings) (folder string, ok bool) {
	inside, ok := strings.CutPrefix(filepath.ToSlash(filepath.Clean(s["core.hookspath"])), ".git/")
	return filepath.Join(r.CommonDir, inside), ok
}

// HooksSetting returns core.hooksPath as it is now in any of git's files of settings.
func (r *Repo) HooksSetting() string {
	r.forgetSettings()
	return r.settings()["core.hookspath"]
}

// SetHooksSetting sets the repository's core.hooksPath. An empty value stands for git's own folder.
func (r *Repo) SetHooksSetting(value string) error {
	_, _ = r.ask("config", "--unset-all", "core.hooksPath") // it fails if the value is in another file
	if r.HooksSetting() == value {
		return nil
	}
	_, err := r.ask("config", "core.hooksPath", cmp.Or(value, filepath.Join(r.CommonDir, "hooks")))
	return err
}

// PreCommitHook returns the path of the script that checks a commit, even if Husky has not been installed, or "".
func (r *Repo) PreCommitHook() string {
	for _, folder := range []string{r.HooksDir(), filepath.Join(r.Root, ".husky"), filepath.Join(r.CommonDir, "hooks")} {
		if _, err := os.Stat(filepath.Join(folder, "pre-commit")); err == nil {
			return filepath.Join(folder, "pre-commit")
		}
	}
	return ""
}

// HasHook reports whether git would run a hook of that name.
func (r *Repo) HasHook(name string) bool {
	s := r.settings()
	info, err := os.Stat(filepath.Join(r.hooksDir(s), name))
	return err == nil && (info.Mode()&0o111 != 0 || runtime.GOOS == "windows") || s.haveSection("hook")
}

// hookAlias stands in for `git hook run --ignore-missing NAME -- ARGS` before git 2.36. A later git passes over it.
const hookAlias = `alias.hook=!f() { hook=$(git rev-parse --git-path "hooks/$3"); shift 4; "$hook" "$@"; }; f`

// runHook runs a hook as git commit would. A refusal is a [*HookError].
func (r *Repo) runHook(ctx context.Context, name string, args ...string) error {
	if !r.HasHook(name) {
		return nil
	}
	options := []string{"-c", hookAlias}
	if folder, ok := r.hooksInGitDir(r.settings()); ok {
		options = append(options, "-c", "core.hooksPath="+folder)
	}
	command := r.command(slices.Concat(options, []string{"hook", "run", "--ignore-missing", name, "--"}, args))
	if author, err := r.ask("var", "GIT_AUTHOR_IDENT"); err == nil {
		who, rest, _ := strings.Cut(author, " <")
		email, date, _ := strings.Cut(rest, "> ")
		command.Env = proc.Setenv(command.Env, "GIT_AUTHOR_NAME="+who, "GIT_AUTHOR_EMAIL="+email, "GIT_AUTHOR_DATE=@"+date)
	}
	output := proc.NewTail(64 << 10)
	code, err := r.inTime(ctx, fmt.Errorf("the commit %w", ErrHookTimeout), func(ctx context.Context) (int, error) { return r.RunAsHook(ctx, command, nil, output, output) })
	if err == nil && code != 0 {
		return &HookError{Hook: name, Output: output.String()}
	}
	return err
}

// message returns a commit's message as the hooks that judge and rewrite messages leave it.
func (x *Index) message(ctx context.Context, message string) (string, error) {
	if !x.HasHook("prepare-commit-msg") && !x.HasHook("commit-msg") {
		return message, nil
	}
	file := filepath.Join(x.folder, "COMMIT_EDITMSG") // the user may have the repository's own open in an editor
	if err := os.WriteFile(file, []byte(message+"\n"), 0o600); err != nil {
		return "", err
	}
	if err := x.runHook(ctx, "prepare-commit-msg", file, "message"); err != nil {
		return "", err
	}
	if err := x.runHook(ctx, "commit-msg", file); err != nil {
		return "", err
	}
	return readLine(file), nil
}
