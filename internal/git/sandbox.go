package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/fspath"
)

// Guard returns p such that git can read the repository, which may be nil, and nothing can change what git would run.
// The repository's own folder is read only as a whole, since one new file there, such as commondir, can bring other settings.
func (r *Repo) Guard(p sandbox.Policy) sandbox.Policy {
	if r == nil {
		return p
	}
	if _, err := os.Stat(filepath.Join(r.CommonDir, "objects")); err == nil { // a folder that came in an archive could point anywhere
		p.Readable = slices.Concat(p.Readable, []string{r.Root, r.CommonDir})
	}
	p.Protected = slices.Concat(p.Protected, r.whatDecidesWhatRuns())
	p.PutBack = append(slices.Clip(p.PutBack), r.putBack)
	return p
}

// Reveals returns those of a policy's hidden paths that the repository, which may be nil, tracks. Git can show them in any sandbox.
func (r *Repo) Reveals(p sandbox.Policy) (names []string) {
	if r == nil || len(p.Hidden) == 0 {
		return nil
	}
	entries, _ := r.Entries() // an index that can't be read shows nothing
	root := fspath.Real(r.Root)
	for _, path := range p.HiddenPaths() {
		name, err := filepath.Rel(root, fspath.Real(path))
		if err == nil && entries.Track(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (r *Repo) whatDecidesWhatRuns() []string {
	paths := []string{filepath.Join(r.Root, ".git"), r.GitDir, r.CommonDir}
	switch hooks := r.HooksDir(); {
	case filepath.Base(hooks) == "_": // Husky's only call the scripts beside that folder
		paths = append(paths, filepath.Dir(hooks)+"/")
	case hooks == r.Root:
		for _, name := range []string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-checkout", "post-merge", "pre-push"} {
			paths = append(paths, filepath.Join(hooks, name))
		}
	default:
		entries, _ := os.ReadDir(hooks) // each may be a link to a script of the project's
		for _, entry := range entries {
			if entry.Type() == os.ModeSymlink {
				paths = append(paths, filepath.Join(hooks, entry.Name()))
			}
		}
		paths = append(paths, hooks+"/")
	}
	if r.settings().haveIncludes() {
		paths = append(paths, r.includedFiles()...)
	}
	for _, folder := range r.submodules() {
		paths = append(paths, filepath.Join(folder, ".git"))
		if inner := At(folder).With(r.env, r.timeout); inner != nil {
			paths = append(paths, inner.whatDecidesWhatRuns()...)
		}
	}
	return paths
}

// includedFiles returns the files that any of git's files of settings takes in, also by way of another such file.
func (r *Repo) includedFiles() (files []string) {
	out, _ := r.ask("config", "-z", "--show-origin", "--type=path", "--get-regexp", `^include(if\..*)?\.path$`) // it fails if there are none
	for pair := range slices.Chunk(fields(out), 2) {
		includer := fspath.Resolve(r.Root, strings.TrimPrefix(pair[0], "file:"))
		_, file, _ := strings.Cut(pair[len(pair)-1], "\n")
		files = append(files, fspath.Resolve(filepath.Dir(includer), file))
	}
	return files
}

// submodules returns the folders in which git status would run another git, with that folder's own settings.
func (r *Repo) submodules() (folders []string) {
	for _, path := range r.submodulePaths() {
		folders = append(folders, filepath.Join(r.Root, path))
	}
	return folders
}

// onIndex returns r with another file for its index.
func (r *Repo) onIndex(file string) *Repo {
	other := *r
	other.env = proc.Setenv(r.env, "GIT_INDEX_FILE="+file)
	return &other
}

// checkSubmodules refuses what a sandbox has staged if it has a submodule which the repository's own index lacks.
func (r *Repo) checkSubmodules(entries Entries) error {
	for _, entry := range entries {
		if isSubmodule(entry) && !slices.Contains(r.submodules(), filepath.Join(r.Root, entry.Path)) {
			return fmt.Errorf("%s is a repository of its own, whose settings git would obey outside the sandbox; add it as a submodule yourself", entry.Path)
		}
	}
	return nil
}

// checkHooksWork refuses an index in which a sandboxed hook has staged what it may not.
func (r *Repo) checkHooksWork(ctx context.Context, p sandbox.Policy, index string, before Entries) error {
	names, hooked := r.protectedNames(p), r.onIndex(index)
	after, err := hooked.listEntries()
	if err = errors.Join(err, r.checkSubmodules(after)); err != nil {
		return err
	}
	if err := r.checkProtected(ctx, names, before, after); err != nil {
		return err
	}
	// An index also remembers trees, and a commit is made of those even if its entries say otherwise.
	tree, err := hooked.run(ctx, "", "write-tree")
	if err != nil {
		return nil //nolint:nilerr // Then no commit can be made of it.
	}
	if after, err = r.listTree(tree); err != nil {
		return err
	}
	return errors.Join(r.checkSubmodules(after), r.checkProtected(ctx, names, before, after))
}

// Confined returns r, which may be nil, with its hooks and those of its worktrees in a sandbox. A nil policy is none.
func (r *Repo) Confined(p *sandbox.Policy) *Repo {
	if r == nil {
		return nil
	}
	confined := *r
	if confined.sandbox = p; p != nil {
		confined.project, _ = filepath.Rel(r.Root, p.Dir) // both are absolute
	}
	return &confined
}

// RunAsHook is [proc.Run] for one of the repository's hooks. In a sandbox it can add objects, and change the index that
// it is given. The stashes, locks and notes that tools such as lint-staged keep in git's folder are thrown away.
func (r *Repo) RunAsHook(ctx context.Context, cmd proc.Command, stdin []byte, stdout, stderr io.Writer) (int, error) {
	if r.sandbox == nil {
		return proc.Run(ctx, cmd, stdin, stdout, stderr)
	}
	folder, err := os.MkdirTemp("", "harness-hook-")
	if err != nil {
		return -1, err
	}
	defer fspath.RemoveFolder(folder) //nolint:errcheck // what stays is in the system's temporary folder
	const realObjects = "/run/harness-objects"
	stage, err := newStage(r, folder, realObjects)
	if err != nil {
		return -1, err
	}
	defer stage.Close()
	p := r.Guard(*r.sandbox)
	p.Dir, p.Projects = filepath.Join(r.Root, r.project), []string{r.Root}
	p.Mounts = []sandbox.Mount{{From: stage.objects(), To: realObjects}, {From: filepath.Join(folder, "objects"), To: stage.objects(), Writable: true}}
	p.Layered, p.Omitted = []string{r.CommonDir, r.GitDir, r.CommonDir + "/refs", r.CommonDir + "/logs", r.CommonDir + "/logs/refs"}, []string{"stash"}
	index := proc.Getenv(cmd.Env, "GIT_INDEX_FILE")
	if index == "" {
		return p.Run(ctx, cmd, stdin, stdout, stderr)
	}
	p = p.Grant(filepath.Dir(index))
	p.Plain = slices.Concat(p.Plain, []string{filepath.Dir(index)})
	before, err := r.onIndex(index).listEntries()
	if err != nil {
		return -1, err
	}
	code, err := p.Run(ctx, cmd, stdin, stdout, stderr)
	if err != nil {
		return code, err
	}
	if err := stage.publishObjects(); err != nil {
		return code, err
	}
	err = r.checkHooksWork(ctx, p, index, before)
	if refusal, ok := errors.AsType[protectedError](err); ok { // It counts as the hook's refusal, so that the agent is told.
		_, err = fmt.Fprintln(stderr, refusal)
		return 1, err
	}
	return code, err
}

// askPushHook runs the pre-push hook in the sandbox, as git push would outside, where it would have the user's credentials.
func (r *Repo) askPushHook(ctx context.Context, remote, ref, commit, was string) error {
	hook := filepath.Join(r.HooksDir(), "pre-push")
	if info, err := os.Stat(hook); err != nil || info.Mode()&0o111 == 0 {
		return nil //nolint:nilerr // git would pass over it too
	}
	if was == "" {
		was = strings.Repeat("0", len(commit))
	}
	address, _ := r.ask("remote", "get-url", "--push", "--", remote) // the push says if there is none
	command, output := r.command(nil), proc.NewTail(64<<10)
	command.Argv = []string{"/bin/sh", "-c", `"$0" "$@"`, hook, remote, address} // a hook need not have a #! line
	code, err := r.inTime(ctx, fmt.Errorf("the push %w", ErrHookTimeout), func(ctx context.Context) (int, error) {
		return r.RunAsHook(ctx, command, fmt.Appendln(nil, commit, commit, ref, was), output, output)
	})
	if err == nil && code != 0 {
		return &exitError{"push", "the pre-push hook, which ran in the sandbox, refused: " + output.String()}
	}
	return err
}
