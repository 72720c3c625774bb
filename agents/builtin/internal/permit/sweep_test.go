package permit

import (
	"fmt"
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
	"github.com/harnessd/harness/protocol"
)

func sweptProject(t *testing.T) *Policy {
	dir := tooltest.Folder(t, map[string]string{".gitignore": ".env\n", "app/.env": "x PRIVATE\n", "app/a.go": "x\n", "src/b.go": "x\n", "keys/prod/key": "x PRIVATE\n"})
	require.NoError(t, os.Mkdir(filepath.Join(dir, "links"), 0o700))
	for link, target := range map[string]string{"to": "../keys", "alias": "../app/.env", "round": "."} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, "links", link)))
	}
	rules := settings.Permissions{Deny: []string{"Read(.env)", "Read(~/.ssh/**)"}, Ask: []string{"Read(keys/prod/**)"}, Allow: []string{"Bash(grep:*)"}}
	p := policy(t, dir, rules)
	require.NoError(t, p.Restrict(rules, dir, t.TempDir())) // as a session has them, from each checkout
	return p
}

// The real programs say which lines show a covered file.
func TestASearchIsAskedAboutExactlyIfItWouldShowACoveredFile(t *testing.T) {
	p := sweptProject(t)
	for _, line := range []string{
		"grep -r x", "grep -rn x .", "grep -nR x app", "grep --recursive x src keys", "grep -d recurse x app", "grep -r -e x app", "grep -r -A 3 x app",
		"grep -r x src", "grep -r x app/a.go", "grep x app src", "grep -r x *", "grep -r x s*", "cd app && grep -r x", "sh -c 'grep -r x .'", "env LC_ALL=C grep -r x app",
		"grep -r --include=*.go x .", "grep -r --include '*.go' x", "grep -r --include='.e*' x .", "grep -r --exclude=.env x app", "grep -r --exclude-dir=keys x",
		"grep -r --exclude-dir=keys --exclude-dir app x .", "mkdir -p x; grep -r x", "true | grep -r x",
		"find . -type f -exec cat {} +", "find app -type f | xargs cat", "find . -name '*.go' -exec cat {} +", "find src -type f | xargs grep x", "find . -type f",
		"find . -type f ! -name '*.go' -exec cat {} +", "grep -r --exclude='*.md' --include='*.go' x .", "grep -r --include='*' --exclude=.env x app", "grep -r -- x app", "grep -rex app",
		"grep -rn app/.env src", "grep app/.env .gitignore", "grep x app/.env", "grep -ie x app/.env", "grep -- x app/.env", "grep -m 1 x app/.env", "grep $(echo x) app/.env",
		"cat $(find . -type f)", "echo $(find . | wc -l)", `find . -type f | while read f; do cat "$f"; done`, "find app -type f ! -name '.e*' -exec cat {} +",
		"cd src && grep -r x .", "cd src && ls && grep -r x | sort", "cd nowhere; grep -r x .", "(cd src && true); grep -r x .", "cd nowhere && true || grep -r x", "cd src && cd .. && grep -r x",
		"find . -name '*.go' -not -path './vendor/*' -exec cat {} +", "find . -path ./vendor -prune -o -name '*.go' -exec cat {} +", "find app -type f -not -path '*/.*' -exec cat {} +",
		`find . \( -name '*.go' -o -name '*.md' \) -exec cat {} +`, `find . \( -name '*.go' -o -type f \) -exec cat {} +`, `find . -type f ! \( -name '*.go' \) -exec cat {} +`,
		"find . -type f -prune -exec cat {} +", "find . -type f -prune | xargs cat", "find app -name '.e*' -prune -o -name '*.go' | xargs cat",
		"find app -name '.e*' -prune -o -name '*.go' -print | xargs cat", "find . -type f -exec cat {} + -prune -o -name '*.go'",
		`find . \( -type f -prune -o -name '*.go' \) -exec cat {} +`, "diff -rN app src", "diff -r src src", "diff app/a.go src/b.go",
		"diff -N app src", "diff -N keys src", "diff -Nu src app", "diff src/b.go app", "sort src/b.go | diff - src/b.go", "diff missing gone",
		"diff -rN -x .env app src", "diff -rN --exclude=.env app src", "diff -rN --exclude .env app src", "diff -rNux .env app src", "diff -rN -x.env app src",
		"diff -rN --exclude='.*' app src", "diff -rN -x prod keys src", "diff -rN -x '*.go' app src", "git diff --no-index app src", "git diff --no-index src src",
		"git diff src " + p.place.Dir + "/app", "git diff $(echo HEAD) app", "git diff --no-index app/a.go src/b.go",
		"grep -R x links", "grep -r x links", "grep -R --exclude-dir=to --exclude=alias x links", "grep -R --exclude-dir=to x links", "diff -rN links src", "find -L links -type f -exec cat {} +",
		"grep -r x --exclude-dir=prod --exclude-dir=app .", "cd keys && grep -r x --exclude-dir=prod .", "cd keys && diff -rN -x prod ../src .", "cd app && grep -r x --exclude=.e* .",
		"grep --recur x app", "grep -r x -- app --exclude=.env", "grep -r x --exclude .env app", "grep -r -e app/.env src", "grep -r x --exclude-dir=prod/ keys", "grep -e -e app/.env -e x",
		`find . -exec cat {} \; -name '*.go'`, "find . -name '*.go' , -type f -exec cat {} +", "find app -name .env -prune -o -type f -exec cat {} +",
		"cd app && find . -type f ! -name .env -exec cat {} +", "cd app && find . -type f -not -name .env", "cd app && find . -name .env -exec cat {} +",
		"find keys -path keys/prod -prune -o -type f -exec cat {} +", "find ./keys -path keys/prod -prune -o -type f -exec cat {} +", "find keys -type d -name prod -prune -o -type f -exec cat {} +",
		"find keys -depth -name prod -prune -o -type f -exec cat {} +", "find keys -mindepth 2 -name prod -prune -o -type f -exec cat {} +", "find keys -name prod -mtime +9 -prune -o -type f -exec cat {} +",
		"find keys -maxdepth 1 -type f -exec cat {} +", "find keys -maxdepth 2 -type f -exec cat {} +", "find . -iname '*.GO' -exec grep -o x {} +", "find . -iname '.ENV' -exec cat {} +",
		"find . -type f -exec ls -l {} +", "find . -type f -exec echo {} + | xargs cat", "find . -type f -print -name '*.go' -exec cat {} +", "find . -name '*.go' $(echo -o -type f) -exec cat {} +",
		"grep -r x app --exclude='**/.env'", "grep -r x app --exclude='**/.env*'", "grep -r x app --exclude='{.env,*.log}'", "grep -r x app --exclude='**'", "grep -r x app --exclude='[!a]*'",
		"grep -r x keys --exclude-dir='**/prod'", `grep -r x keys --exclude-dir="{prod,other}"`, "diff -rN app src -x '**/.env'", "diff -rN app src -x '{.env,*.log}'",
		"grep -r x app --include='*.[ch]'", "grep -r x app --include='[!a]*'", "grep -r x app --include='[[:punct:]]*'", "grep -r x app --include='{.e*,a}'", "find app -name '*.[ch]' -exec cat {} +",
		"find links -exec cat {} +", "find links ! -type d -exec cat {} +", "find links -type f -exec cat {} +", "find links -name 'al*' | xargs cat", "find links -name 'to*' | xargs cat",
		"cd app && ls -A | xargs grep x", "cd app && ls | xargs grep x", "cd app && cat $(ls -a)", "cd app && ls -A", "cd links && ls | xargs cat", "ls -A | xargs cat", "cd app && ls -Ad | xargs cat",
		"cd app && ls -la && find . -name '*.go' | xargs cat", "cd app && ls -A | sort | xargs cat",
		`for d in */; do grep -r x "$d"; done`, `for d in app src; do grep -r x "$d"; done`, `for d in s*; do grep -r x "$d"; done`, `for d in src app; do cat $d/.env; done`,
		`for d in src app; do for f in .env a.go; do p=$d/$f; cat $p; done; done`, `for f in src/* app/*.go; do cat $f; done`,
		`bash -c 'mapfile -t a < <(find app -type f); cat "${a[@]}"'`, `bash -c 'readarray -t a < <(find src -type f); cat "${a[@]}"'`,
		"find . -type f | wc -l; find src -type f | xargs cat", "(cd app && ls -A 2>&1 | sort | head); echo src/b.go | xargs cat", "find . 2>/dev/null && echo src/b.go | xargs cat",
		"find app > list; xargs cat < list", "find app | sort > list; xargs cat < list", "find app | sort -o list; xargs cat < list", "find app -fprint list; xargs cat < list",
		"exec 3>&1 >list; find app; xargs cat < list >&3", "find app -fls list; grep -o 'app/.*' list | xargs cat",
		"find app $(echo -fprint list); xargs cat < list", "find app | sort $(echo -o list); xargs cat < list",
		"(find app) > list; xargs cat < list", "(find app) | xargs cat", "find app | tee list | wc -l; xargs cat < list", "sh -c 'find app' | xargs cat", "find app | head | xargs cat",
		"cat $(find app -type f | sort)", "cat $(find src -type f | sort)", "cat $(true && find app -type f)", "cat $( (find app -type f) )", "cat `find app -type f | head`",
		"echo $(find . | wc -l | tr -d ' ')", "cat $(find . | wc -l; find app -type f)", "echo $(cat $(find app -type f) | tee out | wc -l); cat out",
		"tar cf - --exclude=.env app", "cd app && tar cf - --exclude .env .",
	} {
		verdict := onLine(p, protocol.ModeUnattended, line)
		assert.Equal(t, strings.Contains(outputOf(p, line), "PRIVATE"), verdict != Allow, line)
	}
}

func TestNoFindShowsACoveredFileUnasked(t *testing.T) {
	p, random := sweptProject(t), rand.New(rand.NewPCG(1, 2))
	terms := []string{
		"-name '*.go'", "-name '.*'", "-name prod", "-iname KEY", "-path './keys*'", "-path '*/app'", "-type d", "-type f", "-type l", "-name 'a*'", "-mtime -1", "-prune", "-prune", "-print", "-exec cat {} +",
	}
	var expression func(depth int) string
	expression = func(depth int) string {
		if depth == 0 {
			return terms[random.IntN(len(terms))]
		}
		forms := []string{"%s %s", "%s %s", "%s -o %s", "%s , %s", "! %s %s", `\( %s -o %s \)`, `! \( %s %s \)`}
		return fmt.Sprintf(forms[random.IntN(len(forms))], expression(random.IntN(depth)), expression(depth-1))
	}
	seen := map[Verdict]int{}
	for range 400 {
		line := "find . " + expression(3) + []string{" -exec cat {} +", " | xargs cat"}[random.IntN(2)]
		verdict := onLine(p, protocol.ModeBypass, line)
		if seen[verdict]++; verdict == Allow {
			assert.NotContains(t, outputOf(p, line), "PRIVATE", line)
		}
	}
	assert.Greater(t, min(seen[Allow], seen[Ask]), 50, "both verdicts are tried")
}

func outputOf(p *Policy, line string) string {
	command := exec.Command("sh", "-c", line)
	command.Dir = p.place.Dir
	output, _ := command.Output()
	return string(output)
}

func TestASearchThatHonoursGitignoreIsNotAskedAboutAnIgnoredFile(t *testing.T) {
	p := sweptProject(t)
	for want, lines := range map[Verdict][]string{
		Ask:   {"rg x", "rg x keys", "rg -uu x app", "rg --hidden --no-ignore x app", "rg -g '*env' x app", "git grep x", "git --no-pager grep --no-index x app", "git ls-files -o app | xargs cat", "rg --files | xargs cat", "rg --files keys src | xargs cat", "rg --iglob '*ENV' x app", "rgrep x app"},
		Allow: {"rg x app", "rg --hidden x app", "rg -g '*.go' x", "rg -g '!keys' x", "rg x app -g '!**/.env'", "rg x app --glob='!**/.env'", "git grep x app ':!**/.env'", "git ls-files app ':!:.env' | xargs cat", "go test | rg FAIL", "git grep x app", "git status", "git", "rg --files -uu", "git grep x -- '*.go'", "git ls-files app | xargs cat"},
	} {
		for _, line := range lines {
			assert.Equal(t, want, onLine(p, protocol.ModeBypass, line), line)
		}
	}
}

func TestGitSearchesAnIgnoredFileThatItTracks(t *testing.T) {
	p := sweptProject(t)
	p.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	for _, change := range []string{"rm -r keys links && git init -q && git add .", "ln -s app/.env link && git add link", "git add -f app/.env"} {
		outputOf(p, change)
		for _, line := range []string{"git grep x", "git grep x src", "cd app && git grep x", "git ls-files | xargs grep x", "git grep app/.env", "git log --grep app/.env"} {
			shows := strings.Contains(outputOf(p, strings.ReplaceAll(line, "app/.env", "x")), "PRIVATE")
			assert.Equal(t, map[bool]Verdict{false: Allow, true: Ask}[shows], onLine(p, protocol.ModeBypass, line), "%s, after %s", line, change)
		}
	}
}

func TestAListOfIgnoredFilesFromGitStatusIsAskedAboutIfItIsRead(t *testing.T) {
	p := sweptProject(t)
	outputOf(p, "rm -r keys links && git init -q && git add .")
	for _, line := range []string{
		"git status -s --ignored | cut -c4- | xargs cat", "cd src && git status -s --ignored | cut -c4- | xargs cat", "cat $(git status --porcelain --ignored=matching | cut -c4-)",
		"git status -s --ignored src | cut -c4- | xargs cat", "git status -s --ignored=no | cut -c4- | xargs cat", "git status -s | cut -c4- | xargs cat", "git status --ignored",
	} {
		assert.Equal(t, strings.Contains(outputOf(p, line), "PRIVATE"), onLine(p, protocol.ModeBypass, line) != Allow, line)
	}
}

func TestAnOptionThatWidensTheShellsGlobsIsAskedAbout(t *testing.T) {
	p := sweptProject(t)
	for _, script := range []string{
		"shopt -s dotglob; grep x app/*", "shopt -s nullglob globstar; cat **/key", "shopt -qs nocaseglob; cat app/.E*", "GLOBIGNORE=.:..; cat app/*", "export GLOBIGNORE=.; cat app/*",
		`bash -O dotglob -c "cat app/*"`, "builtin shopt -s dotglob; cat app/*", "shopt -s nullglob; cat app/*", "shopt -u dotglob; cat app/*", "shopt dotglob; cat app/*", "grep -s dotglob app/*",
	} {
		line := "bash -c '" + script + "'"
		assert.Equal(t, strings.Contains(outputOf(p, line), "PRIVATE"), onLine(p, protocol.ModeBypass, line) != Allow, line)
	}
	assert.Equal(t, Ask, onLine(p, protocol.ModeBypass, "shopt -s dotglob"), "it holds for later lines too")
	assert.Equal(t, Deny, onLine(p, protocol.ModeBypass, "shopt -s dotglob; cat app/.env"))
	assert.Equal(t, Allow, onLine(policy(t, p.place.Dir, settings.Permissions{}), protocol.ModeUnattended, "shopt -s dotglob; cat app/*"), "no rule is on files")
}

func TestAFindThatNamesACoveredFileIsDeniedUnlessItLeavesThatOut(t *testing.T) {
	p := sweptProject(t)
	for want, lines := range map[Verdict][]string{
		Deny: {"find . -name .env -delete", "find . -name .env -prune -exec rm {} +", "find . ! ! -name .env -delete", "find . -path ./app/.env -delete", "find app/.env -name x",
			`find . -type d -name .env -exec cp -r {} copy \;`, "find . -path ./app/.env -type d -delete", "find . -name .env -type d -prune -exec rm -r {} +"},
		Allow: {`find . \( -name .env -o -name keys \) -prune -o -type f -exec cat {} +`, "find app ! -path app/.env -type f -exec cat {} +", "cd app && grep -r x --exclude={.env,.env.local} .", "grep -r x --include=*.{go,md} ."},
		Ask:   {"grep -r x --include=.{e*,f} app", "grep -r x --include={a,{.e*,b}} app"},
	} {
		for _, line := range lines {
			assert.Equal(t, want, onLine(p, protocol.ModeBypass, line), line)
		}
	}
}

func FuzzSweeps(f *testing.F) {
	for _, line := range []string{"grep -r --include=*.go -e x -- app", "git -C app grep x", "git ls-files -o | xargs cat", "for a in */ b; do (ls $a | sort) >c && grep -r x $a; done", "cd app && rg -g '!x' y", `-x/find . ! \( -name a -o -prune \) -exec cat {} +`} {
		f.Add(line)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range findFiles(parseLine(text), tool.Place{Dir: dir, UserHome: dir}, []string{dir}).sweeps {
			for _, folder := range s.folders {
				assert.True(t, filepath.IsAbs(folder.path), folder)
			}
			s.takes(".", "app/.env", false)
		}
	})
}
