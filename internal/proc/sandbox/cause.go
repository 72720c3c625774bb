package sandbox

import (
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/fspath"
)

// Cause says how the sandbox made a command fail, and the cure, going by its line and its output. It returns "" if those don't show.
// refused are the hosts that were not let through while it ran.
func (p *Policy) Cause(text string, refused []string) string {
	if p == nil {
		return ""
	}
	for _, host := range refused {
		name := host
		if before, _, err := net.SplitHostPort(host); err == nil {
			name = before
		}
		if strings.Contains(text, name) {
			return RefusalOf(host)
		}
	}
	if strings.Contains(strings.ToLower(text), "read-only file system") {
		for _, entry := range p.Writable {
			if path := p.path(entry); !exists(path) && !isPattern(entry) && strings.Contains(text, filepath.Base(path)) {
				return fmt.Sprintf("%s is in sandbox.writable, but does not exist, and can't be made from inside: make it first.", path)
			}
		}
		return "It writes where the sandbox does not let it. If that is outside the project, make the folder and add it to sandbox.writable in " + usersFile + "."
	}
	if name := standInMetBy(text); name != "" {
		return fmt.Sprintf("The sandbox protects %s, and keeps an empty folder there if it is missing. It can't be removed, or read as a file, "+
			"so have the gate pass over it: give git clean the paths to clean, and look for a file with `test -f`.", name)
	}
	home := proc.UserHome(p.Env)
	for _, path := range slices.Concat(p.credentials(), p.HiddenPaths()) {
		short := "~" + strings.TrimPrefix(path, home)
		// A worktree is in the harness home, so any failure there may name that.
		if path != "" && exists(path) && !fspath.Within(p.Home, path) && (strings.Contains(text, path) || strings.Contains(text, short)) {
			return fmt.Sprintf("The sandbox hides %s. To show it, add it to sandbox.readable in %s, or take it out of sandbox.hidden.", path, usersFile)
		}
	}
	for _, entry := range p.Env {
		name, _, _ := strings.Cut(entry, "=")
		if p.isSecret(entry) && regexp.MustCompile(`\b`+regexp.QuoteMeta(strings.ToValidUTF8(name, "\ufffd"))+`\b`).MatchString(text) {
			return fmt.Sprintf("No secret variable reaches a gate, and %s is one. Give it a value for tests in the gate's own line.", name)
		}
	}
	return ""
}

// standInMetBy returns the protected name that a line of text complains of as a mount or a folder, or "".
func standInMetBy(text string) string {
	for line := range strings.Lines(strings.ToLower(text)) {
		if !strings.Contains(line, "resource busy") && !strings.Contains(line, "is a directory") {
			continue
		}
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n:'\"‘’", r) })
		for _, setting := range SettingsIn(".") {
			name := filepath.Clean(setting)
			isNamed := func(word string) bool { return strings.HasSuffix("/"+filepath.Clean(word), "/"+name) }
			if strings.HasSuffix(setting, "/") && slices.ContainsFunc(words, isNamed) {
				return name
			}
		}
	}
	return ""
}

const usersFile = "~/.harness/config.toml"

// RefusalOf tells of a host that was not let through, and names the setting that would allow it.
func RefusalOf(host string) string {
	return fmt.Sprintf("The sandbox refused a connection to %s. To allow it, add %q to sandbox.allow_hosts in %s.", host, host, usersFile)
}
