package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/fspath"
)

type checkout struct {
	*Repo
	t *testing.T
}

// newCheckout returns a repository whose one commit has the files a, b and c, after running script in it.
func newCheckout(t *testing.T, script string) checkout {
	t.Parallel()
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
	c := checkout{&Repo{Root: t.TempDir(), env: env}, t}
	c.sh(`git init -q -b main; git config user.name T; git config user.email t@example.com
for name in a b c; do echo old > $name; done; git add -A; git commit -qm start`)
	c.sh(script)
	c.Repo = Find(c.Root).With(env, 0)
	return c
}

func (c checkout) sh(script string) string {
	c.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = c.Root, c.env
	out, err := cmd.CombinedOutput()
	require.NoError(c.t, err, "%s: %s", script, out)
	return strings.TrimRight(string(out), "\n")
}

func (c checkout) hook(name, script string) {
	require.NoError(c.t, os.WriteFile(filepath.Join(c.HooksDir(), name), []byte("#!/bin/sh\n"+script), 0o755))
}

func (c checkout) commit(paths ...string) (string, error) {
	return c.Commit(c.t.Context(), Commit{On: c.Head(), Message: "work", Attempt: "first", Paths: paths})
}

func TestFind(t *testing.T) {
	c := newCheckout(t, "mkdir -p deep/.git deep/er; git worktree add -q linked; git pack-refs --all")
	assert.Equal(t, c.Root, Find(filepath.Join(c.Root, "deep", "er")).Root, "an empty .git is no repository")
	linked := Find(filepath.Join(c.Root, "linked")).With(c.env, 0)
	assert.True(t, linked.GitDir != c.GitDir && strings.HasSuffix(linked.CommonDir, c.CommonDir))
	assert.Equal(t, Head{"linked", c.sh("git rev-parse HEAD")}, linked.Head())
	assert.Nil(t, Find(t.TempDir()))
}

func TestACommitTakesItsPathsAndLeavesTheRestAsItWas(t *testing.T) {
	c := newCheckout(t, "echo new > a; rm b; echo new > ':(glob)*'; echo staged > c; git add c; echo later > d; git add -N d")
	c.hook("pre-commit", "git diff --cached --name-only > .git/seen")
	id, err := c.commit("a", "b", ":(glob)*")
	require.NoError(t, err)
	assert.Equal(t, ":(glob)*\na\nb", c.sh("git show --format= --name-only"))
	assert.Equal(t, ":(glob)*\na\nb", c.sh("cat .git/seen"))
	assert.Equal(t, "M  c\n A d", c.sh("git status --porcelain"))
	commits, err := c.Since(c.sh("git rev-parse HEAD~"), id)
	require.NoError(t, err)
	assert.Equal(t, []Logged{{ID: id, Subject: "work", Attempt: "first"}}, commits)
}

func TestACommitThatLosesTheRaceChangesNothing(t *testing.T) {
	c := newCheckout(t, "echo new > a")
	c.hook("pre-commit", "rm $0; unset GIT_INDEX_FILE; echo theirs > b; git commit -qm theirs b")
	_, err := c.commit("a")
	assert.ErrorIs(t, err, ErrMoved)
	assert.Equal(t, "theirs\n M a", c.sh("git log -1 --format=%s; git status --porcelain; ls .git | grep -e lock -e harness || true"))
}

func TestHooksMayRefuseAndRewrite(t *testing.T) {
	c := newCheckout(t, "echo new > a; mkdir hooks; git config core.hooksPath hooks")
	c.hook("commit-msg", "echo no type; exit 1")
	_, err := c.commit("a")
	assert.Equal(t, &HookError{Hook: "commit-msg", Output: "no type\n"}, err)

	c.hook("commit-msg", `echo "feat: by $GIT_AUTHOR_NAME" > "$1"`)
	c.hook("pre-commit", "echo tidy > a; git add a")
	_, err = c.commit("a")
	require.NoError(t, err)
	assert.Equal(t, "feat: by T\n\nHarness-Attempt: first\n\ntidy\n?? hooks/", c.sh("git log -1 --format=%B; git show HEAD:a; git status --porcelain"))
}

func TestAFilterThatHangsEndsWithTheTimeout(t *testing.T) {
	c := newCheckout(t, "echo 'a filter=slow' > .gitattributes; git config filter.slow.clean 'sleep 600'; echo new > a")
	c.Repo = c.With(c.env, 100*time.Millisecond)
	_, err := c.commit("a")
	assert.ErrorIs(t, err, ErrTimeout)
}

func TestAFastForwardOverwritesNothingThatIsNotCommitted(t *testing.T) {
	const side = "git switch -qc side; echo new > a; echo new > d; git add -A; git commit -qm side; git switch -q main; "
	for script, lands := range map[string]bool{
		"echo mine > b; echo mine > c; git add c":              true,
		"echo new > a; echo new > d":                           true,
		"echo mine > a":                                        false,
		"echo mine > a; git add a; echo old > a":               false,
		"mkdir d; echo mine > d/x; echo d > .git/info/exclude": false,
		"echo mine > d":                                        false,
		"echo mine > d; echo d > .git/info/exclude":            false,
	} {
		t.Run(script, func(t *testing.T) {
			c := newCheckout(t, side+script)
			const mine = "grep -r mine --exclude-dir=.git . | sort; git grep --cached mine || true"
			before, was := c.sh(mine), c.Head()
			err := c.FastForward(t.Context(), was, c.sh("git rev-parse side"), nil)
			assert.Equal(t, lands, err == nil, "%v", err)
			assert.Equal(t, lands, c.Head() != was)
			assert.Equal(t, before, c.sh(mine))
		})
	}
}

func TestAFastForwardThatLosesTheRaceIsTakenBack(t *testing.T) {
	c := newCheckout(t, `git switch -qc side; echo new > a; git commit -qam side; git switch -q main
echo 'a filter=race' > .git/info/attributes
git config filter.race.smudge 'git update-ref HEAD $(git commit-tree -p HEAD -m theirs HEAD^{tree}); cat'`)
	assert.ErrorIs(t, c.FastForward(t.Context(), c.Head(), c.sh("git rev-parse side"), nil), ErrMoved)
	assert.Equal(t, "theirs\nold", c.sh("git log -1 --format=%s; cat a; git status --porcelain"))
}

func TestAReplayTakesOnlyItsOwnRange(t *testing.T) {
	c := newCheckout(t, `echo dropped > b; git commit -qam dropped; git tag base
echo work > a; echo tick > c; git commit -qam work; echo same > d; git add d; git commit -qm same; git tag tip
git reset -q --hard base~; echo other > c; echo same > d; git add -A; git commit -qm theirs; git tag onto`)
	require.NoError(t, Worktree{c.Repo}.Replay(t.Context(), "base", "tip", "onto", []string{"c"}))
	assert.Equal(t, "work\ntheirs\nstart\nwork\nold\nother", c.sh("git log --format=%s; cat a b c"))

	err := Worktree{c.Repo}.Replay(t.Context(), "base", "tip", "onto", nil)
	assert.Equal(t, &ConflictError{[]string{"c"}}, err)
}

// If the index lagged behind the branch, a crash at that moment would leave the commit's reverse staged.
func TestAWorktreesIndexIsNeverBehindItsBranch(t *testing.T) {
	c := newCheckout(t, `git worktree add -q linked; echo new > linked/a; mkdir .git/bin
cat > .git/bin/git <<END
#!/bin/sh
$(command -v git) "\$@" || exit
case "\$*" in *update-ref*) $(command -v git) status --porcelain > ../.git/seen ;; esac
END
chmod +x .git/bin/git`)
	env := append([]string{"PATH=" + filepath.Join(c.GitDir, "bin") + ":" + os.Getenv("PATH")}, c.env[1:]...)
	linked, _ := c.With(env, 0).Worktree(filepath.Join(c.Root, "linked"))
	_, err := checkout{linked.Repo, t}.commit("a")
	require.NoError(t, err)
	assert.Empty(t, c.sh("cat .git/seen"))
}

func TestAttemptsOfOneIDAreToldApartByTheirLines(t *testing.T) {
	c := newCheckout(t, "")
	commits := map[string]string{}
	for _, line := range []string{"task one: done", "task two: done"} {
		c.sh("echo '" + line + "' >> a")
		id, err := c.commit("a")
		require.NoError(t, err)
		commits[line] = id
	}
	for line, want := range commits {
		found, _ := c.Attempted("first", line)
		assert.Equal(t, want, found, line)
	}
}

func TestSettingsFollowTheUsersFile(t *testing.T) {
	c := newCheckout(t, "")
	for _, change := range []string{"core.ignorecase true", "--unset core.ignorecase"} {
		before := c.IgnoresCase()
		c.sh("git config --global " + change)
		assert.NotEqual(t, before, c.IgnoresCase(), change)
	}
}

func TestEntriesFollowTheIndex(t *testing.T) {
	c := newCheckout(t, "mkdir d; echo new > d/e; git add d")
	other := Find(c.Root).With(c.env, 0)
	other.ShareMemory(c.Repo)
	entries, err := c.Entries()
	require.NoError(t, err)
	assert.Equal(t, []bool{true, true, false}, []bool{entries.Track("d"), entries.Track("d/e"), entries.Track("e")})

	// The file keeps its place, size and time, as it can where times are coarse.
	c.sh("ln .git/index old; touch -r old time; echo changed > a; git add a; cat .git/index > old; touch -r time old; mv old .git/index")
	entries, err = other.Entries()
	require.NoError(t, err)
	assert.Equal(t, "100644 "+c.sh("git hash-object a"), entries.Object("a"))
}

func TestEntriesAfterACommitAreThoseOfTheUsersIndex(t *testing.T) {
	for name, script := range map[string]string{"clean": "true", "staged": "touch theirs; git add theirs"} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t, "touch a")
			c.sh("touch ours; " + script)
			_, err := c.commit("ours")
			require.NoError(t, err)
			remembered, err := c.Entries()
			require.NoError(t, err)
			listed, err := c.listEntries()
			require.NoError(t, err)
			require.Equal(t, listed, remembered)
			require.True(t, remembered.Track("ours"))
		})
	}
}

func TestAWorktreeHasItsOwnSettings(t *testing.T) {
	for name, script := range map[string]string{
		"set apart":  "git config extensions.worktreeConfig true; git -C linked config --worktree core.ignorecase true",
		"by branch":  "git config -f .git/more core.ignorecase true; git config includeIf.onbranch:linked.path more",
		"set lately": "git config core.ignorecase true",
	} {
		for _, inherited := range []string{"before", "after"} {
			t.Run(name+", opened "+inherited, func(t *testing.T) {
				c := newCheckout(t, "git worktree add -q linked")
				c.ReadSettings()
				linked, _ := c.Worktree(filepath.Join(c.Root, "linked"))
				c.sh(script)
				assert.Equal(t, name == "set lately", c.IgnoresCase())
				if inherited == "after" {
					linked, _ = c.Worktree(linked.Root)
				}
				assert.True(t, linked.IgnoresCase())
			})
		}
	}
}

func TestAFileAndAFolderOfOneNameReplaceEachOther(t *testing.T) {
	c := newCheckout(t, "mkdir d; touch d/e; git add d; git commit -qm more; rm -r a d; mkdir a; echo new > a/inner; echo new > d")
	witness := Witness{Mark: func() string { return "now" }} // with one, git is started before the paths are known
	_, err := c.StatusWith(t.Context(), witness)
	require.NoError(t, err)
	_, err = c.commit("a", "a/inner", "d", "d/e")
	require.NoError(t, err)
	assert.Equal(t, "a/inner\nb\nc\nd", c.sh("git ls-tree -r --name-only HEAD; git status --porcelain"))
}

func TestEveryIncludedFileOfSettingsIsProtected(t *testing.T) {
	c := newCheckout(t, `mkdir team; git config include.path ../team/shared; git config -f team/shared include.path nested
git config --global includeIf.onbranch:other.path "$PWD/mine"
git config extensions.worktreeConfig true; git config --worktree include.path ../own`)
	var protected []string
	for _, path := range c.Guard(sandbox.Policy{}).Protected {
		protected = append(protected, fspath.Real(path))
	}
	for _, name := range []string{"team/shared", "team/nested", "mine", "own"} {
		assert.Contains(t, protected, fspath.Real(filepath.Join(c.Root, name)))
	}
}

func TestARemotesRefsAreListedAndFetchedWithoutMovingAny(t *testing.T) {
	c := newCheckout(t, `git clone -q . .git/other; git remote add origin "$PWD/.git/other"
git -C .git/other -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m theirs`)
	theirs, before := c.sh("git -C .git/other rev-parse HEAD"), c.sh("git for-each-ref")
	tips, err := c.Fetch(t.Context(), "origin", "main", "missing")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"main": theirs}, tips)
	assert.True(t, c.Holds(theirs, "HEAD"))
	assert.Equal(t, before, c.sh("git for-each-ref"))
	refs, err := c.RemoteRefs(t.Context(), "origin", "refs/heads/*")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"refs/heads/main": theirs}, refs)
}

func TestAParcelHasItsFileAndItsParents(t *testing.T) {
	c := newCheckout(t, "")
	parcel, err := c.Wrap([]byte("{}"), c.Head().Commit, "")
	require.NoError(t, err)
	data, err := c.Unwrap(parcel)
	require.NoError(t, err)
	assert.Equal(t, "{}", string(data))
	assert.Equal(t, "harness "+c.Head().Commit, c.sh("git log -1 --format='%an %P' "+parcel))
}
