package sandbox

import (
	"os"
	"path/filepath"
	"strings"
)

// A resolver remembers the target of each path that it has looked at, or "" for one that is no link.
type resolver map[string]string

func resolve(path string) (real string, links map[string]string) { return resolver{}.resolve(path) }

// resolve returns an absolute path without its links, whose end need not exist, and those links with their targets.
// It returns nothing for a path that is relative, or goes round in a circle.
func (r resolver) resolve(path string) (real string, links map[string]string) {
	const mostLinks = 40
	if !filepath.IsAbs(path) {
		return "", nil
	}
	real, links = "/", map[string]string{}
	for rest, followed := strings.Split(path, "/"), 0; len(rest) > 0; {
		next := filepath.Join(real, rest[0])
		rest = rest[1:]
		target, known := r[next]
		if !known {
			target, _ = os.Readlink(next) // most paths are no link
			r[next] = target
		}
		if target == "" {
			real = next
			continue
		}
		if followed++; followed > mostLinks {
			return "", links
		}
		if links[next], rest = target, append(strings.Split(target, "/"), rest...); filepath.IsAbs(target) {
			real = "/"
		}
	}
	return real, links
}
