//go:build unix

package snapshot

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/harnessd/harness/internal/git"
)

func (p project) snapQuickly() string {
	id, err := p.TakeQuickly(p.tb.Context())
	require.NoError(p.t, err)
	return id
}

// What a user, an agent or a build may do, to the paths $a and $b. One that can't be done just fails.
var deeds = []string{
	`mkdir -p $(dirname $a); echo $n >> $a`, `mkdir -p $(dirname $a); echo $n > $a`, `mkdir -p $a/x; echo $n > $a/x/y`, `mkdir -p $a`,
	`rm -r $a`, `mv $a $b`, `mv $a aside; mv $b $a; mv aside $b`, `mv $a ../away; echo $n >> ../away/x; mv ../away $b; rm -r ../away`,
	`chmod +x $a`, `touch $a`, `ln -s x $a`, `mkfifo $a`, `test -f $a && ln $a $b`, `test -f $a && sed -i s/1/2/ $a`,
	`echo $(basename $a) >> .gitignore`, `echo "!$a" >> .gitignore`, `echo '*' > $a/.gitignore`, `rm .gitignore $a/.gitignore`,
	`echo /$a >> .git/info/exclude`, `: > .git/info/exclude`, `echo '* text eol=crlf' > .gitattributes`,
	`git add -A`, `git add -f $a`, `git add -N $a`, `git rm -rq --cached $a`, `git commit -qm x`, `git stash -qu`, `git reset -q --hard`, `git reset -q --soft HEAD~`,
	`git update-index --assume-unchanged $a`, `git config core.filemode false`,
	`ln -s ../.gitignore $a/.gitignore`, `git init -q $a; git -C $a commit -q --allow-empty -m $n`, `rm -rf $a/.git`,
}

func TestWhatIsRememberedIsWhatAFreshLookFinds(t *testing.T) {
	env := append(os.Environ(), "GIT_AUTHOR_NAME=T", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=T", "GIT_COMMITTER_EMAIL=t@example.com")
	name := rapid.SampledFrom([]string{"x", "x/x", "x/y", "x/y/z.o", "x/z.o", "y", "y/y", "y/y/y", "z", "z.o"})
	rapid.Check(t, func(rt *rapid.T) {
		p := project{Open(t.TempDir(), filepath.Join(t.TempDir(), "project"), env), t, rt}
		p.write("x/x", "1\n")
		p.write("x/y/z.o", "1\n")
		p.write("y/y/y", "1\n")
		p.write(".gitignore", "*.o\n")
		identity := "export " + strings.Join(env[len(env)-4:], " ") + "; "
		p.sh(identity + "git init -q --template=; mkdir .git/info; git add -A; git commit -qm start")
		repo, fresh := git.At(p.root).With(env, 0), git.At(p.root).With(env, 0)
		p.ShareMemory(repo)
		for n := range 5 {
			take := p.snapQuickly
			if n > 0 && rapid.IntRange(0, 3).Draw(rt, "way") == 0 {
				take = p.snap
			}
			id := take()
			remembered, err := repo.StatusWith(t.Context(), git.Witness{Mark: func() string { return id }, Touched: p.Touched})
			status, freshErr := fresh.Status(t.Context())
			if freshErr != nil { // git refuses some trees, such as one with a link in the place of a submodule
				return
			}
			require.NoError(rt, err)
			require.Equal(rt, status.Dirty, remembered.Dirty)
			require.ElementsMatch(rt, status.Ignored, remembered.Ignored)
			stranger := project{Open(t.TempDir(), p.root, env), t, rt}
			stranger.snap()
			require.Equal(rt, outline(stranger.latest), outline(p.latest))
			if path := name.Draw(rt, "commit"); rapid.Bool().Draw(rt, "commits") {
				_, _ = repo.Commit(t.Context(), git.Commit{On: repo.Head(), Message: "work", Paths: []string{path, "x/x"}})
			}
			for _, deed := range rapid.SliceOfN(rapid.SampledFrom(deeds), 0, 2).Draw(rt, "deeds") {
				p.sh(fmt.Sprintf("set +e; %s a=%s b=%s n=%d; test -p $a || { %s; }; true", identity, name.Draw(rt, "a"), name.Draw(rt, "b"), n, deed))
			}
		}
	})
}

// outline returns all that a tree says of its files.
func outline(e *entry) (lines []string) {
	for _, child := range e.children {
		if child.kind.isFolder() {
			child.object = object{}
		}
		lines = append(lines, fmt.Sprintf("%s %d %o %d %x", child.name, child.kind, child.perm, child.object.size, child.object.sum[:4]))
		for _, line := range outline(&child) {
			lines = append(lines, child.name+"/"+line)
		}
	}
	return lines
}

func TestAQuickSnapshotReadsOnlyTheFoldersThatChanged(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells of changes")
	}
	p := newProject(t)
	p.sh("mkdir -p still/deep busy linked; touch still/deep/a busy/a linked/a; ln linked/a ../outside")
	first := p.snapQuickly()
	listings := func() []*listing {
		return []*listing{p.latest.child("still").child("deep").listing, p.latest.child("busy").listing}
	}
	before := listings()
	p.sh("echo new > busy/a; echo new > ../outside")
	assert.Equal(t, []string{"busy/a", "linked/a"}, p.diff(first, p.snapQuickly()).Paths())
	assert.Same(t, before[0], listings()[0])
	assert.NotSame(t, before[1], listings()[1])
}

func TestASnapshotThatIsTakenAgainAfterAWhileChecksEveryFile(t *testing.T) {
	p := newProject(t)
	p.sh("mkdir in; echo old > in/users")
	first := p.snapQuickly()
	p.sh("ln in/users ../outside; echo new > ../outside")
	p.checkedAt = p.checkedAt.Add(-time.Second)
	again, err := p.TakeAgain(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"in/users"}, p.diff(first, again).Paths())
}

func TestAQuickSnapshotMissesNothingAfterMoreChangesThanTheSystemQueues(t *testing.T) {
	p := newProject(t)
	p.sh("mkdir busy late; touch busy/a busy/b late/a")
	first := p.snapQuickly()
	for i := range 40_000 {
		require.NoError(t, os.Chmod(p.path("busy/"+"ab"[i%2:i%2+1]), 0o600))
	}
	p.write("late/a", "new")
	assert.Contains(t, p.diff(first, p.snapQuickly()).Paths(), "late/a")
}

func TestAWriteThatEscapedNoticeIsFoundByTheNextWalkAndIsNotTheTurns(t *testing.T) {
	p := newProject(t)
	p.sh("mkdir in; echo old > in/users; echo old > agents")
	first := p.snapQuickly()
	p.sh("ln in/users ../outside; echo new > ../outside")
	written, err := os.Stat(p.path("in/users"))
	require.NoError(t, err)
	require.Eventually(t, func() bool { return time.Since(Touched(written)) > clockTick }, time.Minute, time.Millisecond)
	turn := p.Begin()
	defer turn.Close()
	turn.RunsCommands()
	before := p.snapQuickly()
	p.write("agents", "new")
	after := p.snap()
	kept := turn.Doubts(t.Context(), before, after).Kept()
	undone := slices.DeleteFunc(p.diff(before, after).Paths(), func(path string) bool { return slices.Contains(kept, path) })
	assert.Equal(t, []string{"agents"}, undone)
	assert.Contains(t, p.diff(first, after).Paths(), "in/users")
}
