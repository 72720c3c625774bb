package proc

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"

	"golang.org/x/sys/windows"
)

const maxBatchLine = 8191

func shellArgv(line string) []string {
	return []string{filepath.Join(os.Getenv("SystemRoot"), "System32", "cmd.exe"), "/d", "/s", "/c", line} //nolint:forbidigo // It is the machine's.
}

// commandLine returns the program to start for cmd, and its command line.
func commandLine(path string, cmd Command) (program, line string, err error) {
	args := cmd.Argv[1:]
	if last := cmd.Argv[len(args)]; slices.Equal(cmd.Argv, shellArgv(last)) {
		return shellLine(last)
	}
	argv := []string{path}
	if ext := strings.ToLower(filepath.Ext(path)); ext == ".cmd" || ext == ".bat" {
		if argv = shimTarget(path, cmd.Env); argv == nil {
			return batchLine(path, args)
		}
	}
	return argv[0], windows.ComposeCommandLine(append(argv, args...)), nil
}

func shellLine(script string) (program, line string, err error) {
	if len(script) > maxBatchLine {
		return "", "", ErrTooLong
	}
	shell := shellArgv("")[0]
	return shell, `"` + shell + `" /e:on /v:off /d /s /c "` + script + `"`, nil
}

var npmShim = pattern.New(`(?m)^(.*"%_prog%" +)?"%dp0%\\([^"%]+)" +%\*\s*$`)

// shimTarget returns the command that an npm shim stands for, or nil for any
// other batch file. Going round cmd.exe lets an argument hold any text.
func shimTarget(path string, env []string) []string {
	script, _ := os.ReadFile(path)
	match := npmShim().FindSubmatch(script)
	if match == nil {
		return nil
	}
	dir := filepath.Dir(path)
	target := filepath.Join(dir, string(match[2]))
	if len(match[1]) == 0 && strings.EqualFold(filepath.Ext(target), ".exe") {
		return []string{target}
	}
	if strings.Contains(string(script), `"_prog=node"`) {
		for _, name := range []string{filepath.Join(dir, "node.exe"), "node.exe"} {
			if node, err := LookPath(name, env); err == nil {
				return []string{node, target}
			}
		}
	}
	return nil
}

// batchLine quotes args so that cmd.exe takes none of them for syntax.
func batchLine(path string, args []string) (program, line string, err error) {
	words := make([]string, 0, 1+len(args))
	for _, arg := range append([]string{path}, args...) {
		if strings.ContainsAny(arg, "\r\n") {
			return "", "", errors.New("a batch file can't take a line break in an argument: send that text on standard input")
		}
		words = append(words, quoteForBatch(arg))
	}
	return shellLine(strings.Join(words, " "))
}

func quoteForBatch(arg string) string {
	var quoted strings.Builder
	backslashes := 0
	for _, r := range arg {
		switch r {
		case '"':
			quoted.WriteString(strings.Repeat(`\`, backslashes) + `""`)
		case '%':
			quoted.WriteString(`%%cd:~,%`) // an empty expansion, so that no variable's name follows the sign
		default:
			quoted.WriteRune(r)
		}
		if backslashes++; r != '\\' {
			backslashes = 0
		}
	}
	return `"` + quoted.String() + strings.Repeat(`\`, backslashes) + `"`
}
