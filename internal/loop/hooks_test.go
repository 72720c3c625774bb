package loop

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/harnessd/harness/protocol"
)

func TestAHookThatFormatsKeepsNoLaterWorkOutOfACommit(t *testing.T) {
	for name, hook := range map[string]string{"and adds": "git add code", "and adds all": "git add -A", "and adds nothing": "true"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, todo("one", "two"), commits, "code", "")
			r.write("mine", "the user's")
			r.hook("pre-commit", "tr -s ' ' < code > code~; mv code~ code; "+hook)
			r.plays["a"] = func(p *play) { p.sh("echo 'of  " + p.title + "' >> code"); p.tick() }
			r.run(protocol.RunParams{}, "complete")
			assert.Regexp(t, "^of one\nof +two$", r.sh("git show HEAD:code"))
			assert.Equal(t, "?? mine", r.sh("git diff --cached --name-only; git status --porcelain mine"))
		})
	}
}

func TestHooksInAnIgnoredFolderSeeTheStagedWork(t *testing.T) {
	atBothSites(t, func(t *testing.T, settings string) {
		for _, asGate := range []string{"false", "true"} {
			r := newRig(t, todo("one"), settings+"[gates]\nprecommit_hook = "+asGate, ".husky/pre-commit", "! git diff --cached --name-only | grep one.txt")
			r.write(".husky/_/pre-commit", "#!/bin/sh\nexec sh .husky/pre-commit\n")
			r.sh("echo '*' > .husky/_/.gitignore; chmod +x .husky/_/pre-commit; git config core.hooksPath .husky/_")
			want := map[string]string{"false": "a git hook refused the commit", "true": "the gate `pre-commit hook` failed"}[asGate]
			assert.Contains(t, r.step().TaskReason, want)
		}
	})
}

func TestHooksRunWhenTheSettingNamesGitsOwnFolder(t *testing.T) {
	atBothSites(t, func(t *testing.T, settings string) {
		r := newRig(t, todo("one"), settings)
		r.hook("pre-commit", "false")
		r.sh("git config core.hooksPath .git/hooks")
		assert.Contains(t, r.step().TaskReason, "a git hook refused the commit")
	})
}

func TestAnAgentCannotRemoveAHook(t *testing.T) {
	atBothSites(t, func(t *testing.T, settings string) {
		for _, removal := range []string{"rm $hook", "chmod -x $hook", "echo true > $hook", "git config core.hooksPath /dev/null"} {
			r := newRig(t, todo("one"), settings)
			r.hook("pre-commit", "! test -f one.txt")
			r.plays["a"] = func(p *play) { p.finish(); p.sh("hook=$(git rev-parse --git-path hooks/pre-commit); " + removal) }
			assert.Equal(t, "a git hook refused the commit", r.step().TaskReason, removal)
			assert.Contains(t, r.notices(), "they were put back", removal)
		}
	})
}

func TestAMessageThatAHookRefusesCostsNoAttempt(t *testing.T) {
	atBothSites(t, func(t *testing.T, settings string) {
		for turns, tryFirst := range []string{"true", "false"} {
			r := newRig(t, todo("one", "two"), settings+"[gates]\ncheck_at_start = "+tryFirst)
			r.hook("commit-msg", `grep -q '^feat' "$1" || { echo 'no type'; exit 1; }`)
			assert.Regexp(t, "no type.*git.commit_message_template", r.run(protocol.RunParams{}, "error/git").Message)
			assert.Equal(t, []int{turns, 0}, []int{len(r.prompts), r.tasks()[0].Tries})

			r.sh("rm .git/hooks/commit-msg")
			r.run(protocol.RunParams{}, "complete")
			assert.Equal(t, strings.Repeat("a\n", turns+1), r.read("one.txt"), "verified work is kept")
		}
	})
}

func TestATitleThatIsTooLongForAHookIsShortened(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo(strings.Repeat("word ", 30)+"end."), commits)
	r.hook("commit-msg", `test $(head -n 1 "$1" | wc -c) -le 100`)
	r.run(protocol.RunParams{}, "complete")
	assert.Len(t, r.subjects()[0], 72)
}

func TestACheckThatCannotPassInAWorktreeCostsNoAttempt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		list, settings, hook string
		turns                int
	}{
		"a gate":                {todo("one"), "[gates]\ncommands = ['tools/lint']", "", 0},
		"one that is not tried": {todo("one"), "[gates]\ncommands = ['test -d tools']\ncheck_at_start = false", "", 1},
		"a hook":                {todo("one"), "", "tools/lint", 0},
		"a Verify line":         {"- [ ] one\n  Verify: tools/lint\n", "", "", 1},
	} {
		r := newRig(t, c.list, isolate+"max_attempts_per_task = 1\n"+c.settings, ".gitignore", "tools\n")
		r.sh("mkdir tools; echo '#!/bin/sh' > tools/lint; chmod +x tools/lint")
		r.hook("pre-commit", c.hook)
		assert.Contains(t, r.run(protocol.RunParams{}, "error/setup").Message, "parallel.setup", name)
		assert.Equal(t, []any{c.turns, 0, protocol.TaskOpen}, []any{len(r.prompts), r.tasks()[0].Tries, r.tasks()[0].State}, name)
		r.requireNoWorktree()
	}
}
