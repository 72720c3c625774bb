package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/pattern"
)

// A Program is an agent's CLI as it was found on this machine.
type Program struct {
	Path string
	Env  []string
}

// Output runs the program, away from any project, and returns what it printed.
func (p Program) Output(ctx context.Context, args ...string) (string, error) {
	output, err := proc.Output(ctx, proc.Command{Argv: append([]string{p.Path}, args...), Dir: p.Home(), Env: p.Env}, nil)
	return string(output), err
}

// Version returns the number in what the program prints for --version, or "".
func (p Program) Version(ctx context.Context) string {
	output, _ := p.Output(ctx, "--version")
	return versionPattern().FindString(output)
}

var versionPattern = pattern.New(`\d+(\.\d+)+(-[0-9A-Za-z.]*[0-9A-Za-z])?`)

// packageVersion reads the version of a program that npm installed, which is far quicker than asking it.
func (p Program) packageVersion(name string) string {
	path, _ := filepath.EvalSymlinks(p.Path)
	root, _, found := strings.Cut(filepath.ToSlash(path), "/node_modules/"+name+"/")
	if !found {
		return ""
	}
	manifest, _ := os.ReadFile(filepath.Join(root, "node_modules", name, "package.json"))
	return gjson.GetBytes(manifest, "version").Str
}

// Query holds a short exchange with the program, away from any project. It lasts
// until the grammar that newGrammar returns ends the turn.
func (p Program) Query(ctx context.Context, args []string, newGrammar func(c *Conversation) Talker) error {
	agent := &Agent{spec: Spec{Name: filepath.Base(p.Path)}}
	c := newConversation(agent, p, agents.Config{Dir: p.Home()}, report.Nobody{})
	c.Launch = func(agents.Prompt) (Launch, error) {
		return Launch{Args: args, Grammar: newGrammar(c), Hasty: true}, nil
	}
	defer c.Close()
	outcome, err := c.Turn(ctx, agents.Prompt{})
	if err == nil && outcome.Failure != nil {
		return outcome.Failure
	}
	return err
}

// Getenv returns a variable of the program's environment.
func (p Program) Getenv(name string) string { return proc.Getenv(p.Env, name) }

// HasAny reports whether any of the variables is set.
func (p Program) HasAny(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return p.Getenv(name) != "" })
}

// Home returns the program's home folder, or the root if it has none.
func (p Program) Home() string {
	home := proc.UserHome(p.Env)
	if info, err := os.Stat(home); err != nil || !info.IsDir() {
		return string(filepath.Separator)
	}
	return home
}
