package permit

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/agents/builtin/internal/tooltest"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

// A site is a repository, p, beside a folder of private files to which some of its links lead.
type site struct {
	*testing.T
	root, dir string
	env       []string
	rules     settings.Permissions
}

func newSite(t *testing.T) *site {
	root := fspath.Real(tooltest.Folder(t, map[string]string{
		"p/a.go": "one\ntwo\n", "p/src/b.go": "three\n", "p/odd/--output=made": "", "out/key": "PRIVATE\n", "home/key": "PRIVATE\n",
	}))
	s := &site{T: t, root: root, dir: filepath.Join(root, "p"), env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(root, "home"), "GIT_CONFIG_NOSYSTEM=1",
	}}
	s.must(`git config --global user.name u; git config --global user.email u@example.com; git config --global protocol.file.allow always
		mkdir links; ln -s ../../out links/out; ln -s ../../out/key links/key.txt
		git init -q; git add .; git commit -qm start; echo more >> a.go`)
	return s
}

func (s *site) run(line string) (string, error) {
	command := exec.CommandContext(s.Context(), "bash", "-c", line)
	command.Dir, command.Env = s.dir, s.env
	output, err := command.CombinedOutput()
	return string(output), err
}

func (s *site) must(line string) {
	output, err := s.run("set -e; " + line)
	require.NoError(s, err, output)
}

func (s *site) verdict(mode protocol.PermissionMode, line string) Verdict {
	verdict, _ := policy(s, s.dir, s.rules).Decide(mode, "Bash", &tool.Call{Effect: tool.Executes, Subject: line, Dir: s.dir, Env: s.env})
	return verdict
}

func TestCommandsThatOnlyReadDoNotAsk(t *testing.T) {
	s := newSite(t)
	for _, line := range []string{
		"ls", "ls -la src", "pwd", "cat a.go src/b.go", "wc -l *.go src/*.go | sort -n", "head -n 5 a.go; tail -1 a.go", "sed -n '1,2p' a.go",
		"cd " + s.dir + " && ls 2>&1", "cd src && cat b.go", `grep -rn "t.*o" --include="*.go" . 2>/dev/null || true`, "find . -name '*.go' -not -path './odd/*' | head",
		"git status", "git status -sb && echo --- && git diff --stat", "git --no-pager log --oneline -5", "git show HEAD~0:a.go", "git diff HEAD -- a.go",
		"git branch -a", "git tag -l 'v*'", "git rev-parse --abbrev-ref HEAD", "git blame -L 1,2 a.go",
	} {
		for _, mode := range []protocol.PermissionMode{"plan", "ask", "accept_edits"} {
			assert.Equal(t, Allow, s.verdict(mode, line), line)
		}
	}
}

func TestWhatOnlyLooksLikeReadingAsks(t *testing.T) {
	s := newSite(t)
	for kind, lines := range map[string][]string{
		"writes": {
			"ls > made", "ls >> made", "ls >& made", "ls &>/dev/null touch made", "cat a.go | tee made", "sort -o made a.go", "sort -no made a.go", "sort --out=made a.go",
			"uniq a.go made", "uniq - made", "sed -i 1p a.go", "sed -n '1w made' a.go", "sed -n 1p -e 'w made' a.go", "sed -n * a.go", "find . -delete", "find . -fprint made",
			"git diff --output=made", "git log --output made", "git log --outp=made", "cd odd && git diff *", "git branch new", "git branch -D main", "git tag v1", "git stash",
		},
		"runs": {
			`find . -exec touch made \;`, "find . -execdir touch made {} +", "ls $(touch made)", "ls `touch made`", `echo "$(touch made)"`, "cat <(touch made)", "ls; touch made",
			"ls\ntouch made", "ls & touch made", "./ls", "src/ls", "PATH=. ls", "ls() { touch made; }; ls", "(ls)", "rg --pre ./x a", "sort --compress-program=x a.go",
			"git -c core.fsmonitor=./x status", "git --exec-path=. status", "git -C ../out status", "git diff --ext-diff", "git log --show-signature", "git grep -O x", "'git status'",
		},
		"reads outside": {
			"cat ../out/key", "cat " + s.root + "/out/key", "cat ~/key", "cat $HOME/key", "echo $HOME", "cat links/key.txt", "cat links/*.txt", "cat links/out/key", "cat links/*/key",
			"cat links/out/../out/key", "cat ../p/../out/key", "cat < ../out/key", "cat {..,.}/out/key", "cat .?/out/key", "cat [.][.]/out/key", `cat $'\x2e./out/key'`, "grep -r P .*",
			"ls ..", "ls /", "cd .. && ls", "cd; ls", "cd - && ls", "cd links/out", "cd nowhere; cat ../a.go", "grep -R P .", "grep -f ../out/key a.go", "grep -f../out/key a.go",
			"grep --file=../out/key a.go", "find -L .", "ls -RL", "wc --files0-from=../out/key", "git diff --no-index a.go src/b.go", "git diff a.go ../out/key", "git blame --contents=../out/key a.go",
		},
	} {
		for _, line := range lines {
			assert.Equal(t, Ask, s.verdict("accept_edits", line), "%s: %s", kind, line)
			assert.Equal(t, Deny, s.verdict("plan", line), "%s: %s", kind, line)
		}
	}
}

func TestGitAsksWhereTheRepositoryCouldStartAProgram(t *testing.T) {
	const program = `printf '#!/bin/sh\ntouch "$HOME/ran"\n' > run.sh; chmod +x run.sh; `
	for name, tt := range map[string]struct{ setUp, line string }{
		"a monitor":   {"git config core.fsmonitor ./run.sh", "git status"},
		"a differ":    {"git config diff.external ./run.sh", "git diff"},
		"a converter": {"git config diff.x.textconv ./run.sh; echo '* diff=x' > .gitattributes", "git log -p"},
		"a filter":    {"git config filter.x.clean ./run.sh; echo '* filter=x' > .gitattributes", "git diff"},
		"an include":  {"git config -f shared core.fsmonitor ./run.sh; git config --global include.path $PWD/shared", "git status"},
		"a hook":      {"mkdir h; cp run.sh h/post-index-change; git config --global core.hooksPath h; touch -t 200001010000 src/b.go", "git status"},
		"a submodule": {"git init -q in; git -C in commit -qm x --allow-empty; git add in; git -C in config core.fsmonitor ../run.sh", "git status"},
		"a bare repository among the files": {
			"cp -R .git bare; git config -f bare/config core.bare false; git config -f bare/config core.worktree ..; git config -f bare/config core.fsmonitor $PWD/run.sh",
			"cd bare && git status",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.must(program + tt.setUp)
			assert.Equal(t, Ask, s.verdict("ask", tt.line))
			assert.NoFileExists(t, filepath.Join(s.root, "home", "ran"), "the check itself starts nothing")
			_, _ = s.run(tt.line)
			assert.FileExists(t, filepath.Join(s.root, "home", "ran"), "the line would have")
		})
	}
}

func TestGitAsksWhereItWouldShowAnotherFolder(t *testing.T) {
	for _, setUp := range []string{
		"git config core.worktree ../../out", "mv .git ../out/.git; echo 'gitdir: ../out/.git' > .git", "mv .git ../out/.git; ln -s ../out/.git .git",
		"git init -q ../out; echo ../../../out/.git/objects > .git/objects/info/alternates", "mv .git ..",
	} {
		s := newSite(t)
		s.must(setUp)
		assert.Equal(t, Ask, s.verdict("ask", "git diff"), setUp)
	}
}

func TestGitDoesNotAskInAnOrdinaryCloneOrWorktree(t *testing.T) {
	s := newSite(t)
	s.must(`git clone -q . ../clone; cd ../clone; git submodule add -q $PWD/../p lib; git config core.hooksPath .husky/_; git config --global diff.x.textconv cat
		git worktree add -q ../linked`)
	for _, s.dir = range []string{s.root + "/clone", s.root + "/clone/src", s.root + "/linked"} {
		assert.Equal(t, Allow, s.verdict("ask", "git status"), s.dir)
	}
}

func TestReadingUnaskedGivesWayToTheUsersRulesAndPath(t *testing.T) {
	s := newSite(t)
	s.rules = settings.Permissions{Deny: []string{"Read(b.go)"}, Ask: []string{"Bash(git log:*)"}, Allow: []string{"Bash(make)"}}
	for line, want := range map[string]Verdict{
		"cat a.go": Allow, "git status": Allow, "cat src/*": Deny, "grep -rn three .": Ask, "git show": Ask, "git log": Ask, "cd src": Ask, "cd . && ls": Allow,
	} {
		assert.Equal(t, want, s.verdict("ask", line), line)
	}
	s.rules = settings.Permissions{Deny: []string{"Read"}}
	assert.Equal(t, Ask, s.verdict("ask", "cat a.go"))

	s.rules = settings.Permissions{}
	s.must("cp /bin/sh src/ls")
	for _, path := range []string{s.dir + "/src:", ".:", ":"} {
		s.env[0] = "PATH=" + path + os.Getenv("PATH")
		assert.Equal(t, Ask, s.verdict("ask", "ls"), path)
	}
}

func TestWhatAltersAShell(t *testing.T) {
	for _, line := range []string{
		"export PATH=.", "PATH=.", "source x", ". x", "ls() { x; }", "alias ls=x", "for PATH in .; do :; done", "$x", "printf -v PATH .", ": ${CDPATH:=/}", "read PATH", "command . x", "'",
	} {
		assert.True(t, AltersShell("make && "+line), line)
	}
	for _, line := range []string{"CI=1 go test ./... > out", "for f in *; do wc $f; done", "x=1; cd $x", "command -v go", `printf '%s' "${A:-b}"`} {
		assert.False(t, AltersShell(line), line)
	}
}

// Whatever is let through is run in bash, and must change nothing and show nothing from outside.
func TestRandomLinesThatDoNotAskAreHarmless(t *testing.T) {
	s := newSite(t)
	commands := strings.Split("ls,cat,head,wc,sort,uniq,sed -n 1p,grep -r P,grep P,find,cd,echo,nl,cut -c1-9,git diff,git branch,git tag,git log", ",")
	words := strings.Fields(`a.go made . .. src links links/ links/* links/out links/key.txt ../out/key out key * odd/* .* ~ ~/key "~" \.. '..'/out ./../out
		-o -R -r -L -l -f -i -- - -p --list -delete --output=made > >/dev/null 2>&1 # $HOME`)
	state := func() (files []string) {
		require.NoError(t, filepath.WalkDir(s.root, func(path string, entry fs.DirEntry, _ error) error {
			if data, _ := os.ReadFile(path); entry.Name() != "index" {
				files = append(files, path+string(data))
			}
			return nil
		}))
		return files
	}
	random, before, ran := rand.New(rand.NewPCG(1, 2)), state(), 0
	for range 1000 {
		var line string
		for i := range 1 + random.IntN(2) {
			line += []string{"", " && ", "; ", " | "}[i*(1+random.IntN(3))] + commands[random.IntN(len(commands))]
			for range random.IntN(3) {
				line += " " + words[random.IntN(len(words))]
			}
		}
		if s.verdict("ask", line) == Allow {
			output, _ := s.run(line)
			require.NotContains(t, output, "PRIVATE", line)
			ran++
		}
	}
	assert.Equal(t, before, state())
	assert.Greater(t, ran, 100)
}

func FuzzOnlyReads(f *testing.F) {
	f.Add("cd src && ls -la *.go 2>&1 | head")
	f.Fuzz(func(t *testing.T, line string) {
		call := &tool.Call{Effect: tool.Executes, Subject: "touch made; " + line, Dir: "/p", Env: []string{}}
		p := policy(t, "/p", settings.Permissions{})
		assert.False(t, p.onlyReads(call))
		call.Subject = line
		assert.False(t, p.onlyReads(call) && AltersShell(line))
	})
}
