package verify

import (
	"bytes"
	"path"
	"strings"

	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/internal/loop/verify/source"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// The gates' verdict may rest on things that are outside the task's change.

// unread returns findings for what decides the gates, was changed, and can't be compared with how it was.
func (s *trees) unread() (found []protocol.Finding) {
	t := s.c.Site.Tree()
	for _, path := range paths.Where(s.unknown, checks.IsCheck) {
		message := path + " was changed, and it is not known what it held before"
		found = append(found, protocol.Finding{Kind: protocol.FindingNotCompared, Path: path, Message: message})
	}
	if patched := t.PatchedPackages(s.c.End); len(patched) > 0 {
		message := "installed packages, which no commit holds, were edited: " + quote.List(patched)
		found = append(found, protocol.Finding{Kind: protocol.FindingTampering, Path: patched[0], Message: message})
	}
	return found
}

var imports = pattern.New(`(?m)^.*\b(import|require|include|source|mod)\b.*$`)

// uncommittable returns a finding if the gates passed with some of the task's own work that the commit will lack.
func (s *trees) uncommittable() []protocol.Finding {
	t := s.c.Site.Tree()
	lacking := t.Outside(s.c.Result)
	if !t.Job.Commits || len(lacking) == 0 {
		return nil
	}
	message := "the gates passed with the task's changes to " + quote.List(lacking) + ", which can't be committed"
	return []protocol.Finding{{Kind: protocol.FindingLeftOut, Path: lacking[0], Message: message}}
}

// uncommitted returns a finding if the gates passed with something of the user's that the commit will lack.
func (s *trees) uncommitted() []protocol.Finding {
	t := s.c.Site.Tree()
	if !t.Job.Commits {
		return nil
	}
	_, lacking := t.Work(s.c.Result)
	var added strings.Builder
	for _, file := range s.change {
		for _, line := range imports().FindAllString(source.Read(file.Path, file.New.Bytes()).Code, -1) {
			if !bytes.Contains(file.Old.Bytes(), []byte(strings.TrimSpace(line))) {
				added.WriteString(line + "\n")
			}
		}
	}
	if added.Len() > 0 {
		lacking = paths.Union(lacking, paths.Where(t.Untracked(), func(file string) bool {
			return source.LanguageOf(file, "") != source.Unknown && source.Mentions(added.String(), strings.TrimSuffix(path.Base(file), path.Ext(file)))
		}))
	}
	if len(lacking) == 0 {
		return nil
	}
	message := "the gates passed with your uncommitted " + quote.List(lacking) + ", which the task changed or uses, and which its commit lacks"
	return []protocol.Finding{{Kind: protocol.FindingLeftOut, Path: lacking[0], Message: message}}
}
