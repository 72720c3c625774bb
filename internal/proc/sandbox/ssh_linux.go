package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/harnessd/harness/internal/text/pattern"
)

var sshInclude = pattern.New(`(?im)^[ \t]*include[ \t=]+(.*)$`)

// rootsSSHSettings returns those of ssh's files of settings that are root's. In a user namespace they would
// seem to be nobody's, and ssh would not start, so the user gets a copy of each.
func (p *Policy) rootsSSHSettings() (files []string) {
	if os.Geteuid() == 0 {
		return nil
	}
	for _, folder := range []string{"/etc/ssh", p.path("~/.ssh")} {
		var seen []string
		for next := under(folder, "ssh_config", "config"); len(next) > 0; next = next[1:] {
			real, _ := resolve(next[0])
			info, err := os.Stat(real)
			if err != nil || !info.Mode().IsRegular() || slices.Contains(seen, real) {
				continue
			}
			if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid == 0 && !slices.Contains(files, real) {
				files = append(files, real)
			}
			seen, next = append(seen, real), append(next, p.includedBy(real, folder)...)
		}
	}
	return files
}

// includedBy returns the files that one of ssh's takes in. A relative path starts at folder.
func (p *Policy) includedBy(file, folder string) (files []string) {
	text, _ := os.ReadFile(file) // One that can't be read takes in nothing.
	from := Policy{Dir: folder, Env: p.Env}
	for _, line := range sshInclude().FindAllStringSubmatch(string(text), -1) {
		for _, name := range strings.Fields(line[1]) {
			matches, _ := filepath.Glob(from.path(strings.Trim(name, `"`))) // A bad pattern finds none.
			files = append(files, matches...)
		}
	}
	return files
}
