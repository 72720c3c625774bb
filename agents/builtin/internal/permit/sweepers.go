package permit

import (
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
)

// sweepOf returns how a command sweeps, and which of its words may name a folder. It returns nil for any other command.
// feeds says that a mere list of files, such as find prints, may go to a command that reads them.
func sweepOf(words []string, feeds bool) (s *sweep, from, to int) {
	switch path.Base(words[0]) {
	case "grep", "egrep", "fgrep":
		return grepSweep(unbraced(words)), afterPattern(words), len(words)
	case "rgrep":
		return grepSweep(append(unbraced(words), "-r")), afterPattern(words), len(words)
	case "rg", "ag":
		if !slices.Contains(words, "--files") {
			return ripgrepSweep(unbraced(words)), afterPattern(words), len(words)
		} else if feeds {
			return ripgrepSweep(unbraced(words)), 1, len(words)
		}
	case "diff":
		return diffSweep(unbraced(words)), 1, len(words)
	case "git":
		rest := withoutGitOptions(words)[1:]
		at := len(words) - len(rest)
		if len(rest) > 0 && rest[0] == "grep" {
			return gitSweep(rest[afterPattern(rest):], !hasOption(rest, "--no-index", "--no-exclude-standard")), at + afterPattern(rest), len(words)
		} else if len(rest) > 0 && rest[0] == "diff" {
			return gitDiffSweep(rest), at + 1, len(words)
		} else if len(rest) > 0 && rest[0] == "ls-files" && feeds {
			others := hasOption(rest, "-o", "--others") && !hasOption(rest, "--exclude-standard") || hasOption(rest, "-i", "--ignored")
			s = gitSweep(rest[1:], !others)
			s.readsLinks = true
			return s, at + 1, len(words)
		} else if len(rest) > 0 && rest[0] == "status" && feeds && hasOption(rest, "--ignored") && !slices.Contains(rest, "--ignored=no") {
			return &sweep{readsLinks: true, startsAtTop: true}, at + 1, len(words)
		}
	case "ls":
		if feeds && !hasOption(words, "-d", "--dir") {
			return lsSweep(words), 1, len(words)
		}
	case "find":
		if feeds || slices.ContainsFunc(words, runsProgram) {
			return findSweep(words, feeds), 1, splitFind(words)
		}
	}
	return nil, 0, 0
}

// grepSweep follows GNU grep, which reads a file that no filter matches unless the first is an --include.
func grepSweep(words []string) *sweep {
	s := &sweep{followsLinks: hasOption(words, "-R", "--der")} // a long option may be cut short
	recurses := s.followsLinks || hasOption(words, "-r", "--rec")
	for option, value := range optionsIn(words) {
		switch option {
		case "--include", "--exclude":
			s.filters = append(s.filters, filter{value, option == "--include"})
		case "--exclude-dir":
			s.exceptIn = append(s.exceptIn, strings.TrimSuffix(value, "/"))
		case "-d", "--directories":
			recurses = recurses || value == "recurse"
		}
	}
	if s.onlyFiltered = len(s.filters) > 0 && s.filters[0].takes; !recurses {
		return nil
	}
	return s
}

func ripgrepSweep(words []string) *sweep {
	s := &sweep{
		isRipgrep:    true,
		readsInput:   true,
		followsLinks: hasOption(words, "-L", "--follow"),
		skipsIgnored: !hasOption(words, "-u", "--unrestricted", "--no-ignore"),
		skipsHidden:  !hasOption(words, "-u", "--unrestricted", "-.", "--hidden"),
	}
	for option, glob := range optionsIn(words) {
		switch name, negated := strings.CutPrefix(glob, "!"); {
		case option != "-g" && option != "--glob" && option != "--iglob":
		case negated:
			s.filters, s.exceptIn = append(s.filters, filter{name, false}), append(s.exceptIn, name)
		default: // what it matches is searched, ignored or not
			if option == "--iglob" {
				glob = "*" // in any case of its letters, it matches no more than this
			}
			s.filters, s.onlyFiltered, s.skipsIgnored, s.skipsHidden = append(s.filters, filter{path.Base(glob), true}), true, false, false
		}
	}
	return s
}

// gitSweep heeds the operands as filters if each is a pattern such as *.go.
func gitSweep(operands []string, skipsIgnored bool) *sweep {
	s := &sweep{skipsIgnored: skipsIgnored, readsTracked: true}
	for _, word := range operands {
		if strings.HasPrefix(word, "*.") && !strings.ContainsAny(word[1:], "*/") { // with more, it could match a folder's name
			s.filters = append(s.filters, filter{word, true})
		} else if !strings.HasPrefix(word, "-") {
			s.filters = nil
			break
		}
	}
	s.onlyFiltered = len(s.filters) > 0
	return s
}

// findSweep is for a find that runs a program on its files, or whose list of them may be read.
func findSweep(words []string, feeds bool) *sweep {
	readsContents := func(_, program string) bool {
		return feeds || program != "" && !slices.Contains([]string{"ls", "stat", "basename", "dirname", "echo"}, program)
	}
	return &sweep{
		query:        &findQuery{words[splitFind(words):], readsContents},
		readsLinks:   true,
		followsLinks: slices.Contains(words, "-L") || slices.Contains(words, "-follow"),
	}
}

// lsSweep is for an ls whose list may be read.
func lsSweep(words []string) *sweep {
	return &sweep{readsLinks: true, topOnly: !hasOption(words, "-R", "--rec"), skipsHidden: !hasOption(words, "-a", "-A", "-f", "--al")}
}

// diffSweep follows GNU diff, which compares the files at the top of two folders even without -r.
func diffSweep(words []string) *sweep {
	recurses := hasOption(words, "-r", "--rec")
	s := &sweep{followsLinks: true, topOnly: !recurses, needsTwo: !recurses}
	for i, word := range words {
		glob, excludes := strings.CutPrefix(word, "--exclude=")
		if found := diffExclusion.Groups(word); found != nil && found[1] != "" {
			glob, excludes = found[1], true
		} else if i > 0 && precedesExclusion(words[i-1]) {
			glob, excludes = word, true
		}
		if excludes && !slices.Contains(words[:i], "--") {
			s.filters, s.exceptIn = append(s.filters, filter{glob, false}), append(s.exceptIn, glob)
		}
	}
	return s
}

// diffExclusion matches -x after any short options that take no value, and finds the pattern that is joined to it.
var diffExclusion = pattern.New(`^-[abBcinNpqrstuwy]*x(.*)$`)

func precedesExclusion(word string) bool {
	found := diffExclusion.Groups(word)
	return word == "--exclude" || found != nil && found[1] == ""
}

// gitDiffSweep is for a git diff that compares two folders, which it also does unasked if one is outside the repository.
func gitDiffSweep(words []string) *sweep {
	mayBeOutside := func(word string) bool {
		return word == ".." || strings.HasPrefix(word, "../") || strings.HasPrefix(word, "/") || strings.HasPrefix(word, "~")
	}
	if asked := slices.Contains(words, "--no-index"); asked || slices.ContainsFunc(words, mayBeOutside) {
		return &sweep{needsTwo: !asked}
	}
	return nil
}

// optionsIn yields each option with what may be its value: what follows its equals sign, or else the next word.
func optionsIn(words []string) iter.Seq2[string, string] {
	return func(yield func(option, value string) bool) {
		for i, word := range words {
			option, value, joined := strings.Cut(word, "=")
			if !joined && i+1 < len(words) {
				value = words[i+1]
			}
			if word == "--" || strings.HasPrefix(option, "-") && !yield(option, value) {
				return
			}
		}
	}
}

// excludedPath matches a pathspec that leaves files out.
var excludedPath = pattern.New(`^:(?:[!^]|\(exclude\))`)

// namesNoFile reports whether the word at i is what a search looks for or leaves out, and so stands for no file that it reads.
func namesNoFile(words []string, i int) bool {
	if i == 0 || !slices.Contains([]string{"grep", "rg", "diff", "find", "git", "tar", "rsync"}, words[0]) || slices.Contains(words[:i+1], unknown) {
		return false
	}
	isOption, previous := !slices.Contains(words[:i], "--"), words[i-1]
	switch words[0] {
	case "grep", "rg":
		isPattern := i == afterPattern(words)-1 && !hasOption(words, "-e", "-f", "--regexp", "--file")
		isValue := slices.Contains([]string{"-e", "--exclude", "--exclude-dir"}, previous) && (i < 2 || words[i-2] != "-e")
		isValue = isValue || words[0] == "rg" && (strings.HasPrefix(words[i], "--glob=!") || (previous == "-g" || previous == "--glob") && strings.HasPrefix(words[i], "!"))
		return isPattern || isOption && (isValue || strings.HasPrefix(words[i], "--exclude=") || strings.HasPrefix(words[i], "--exclude-dir="))
	case "git":
		if (words[1] == "grep" || words[1] == "ls-files") && excludedPath.In(words[i]) {
			return true
		}
		return words[1] == "grep" && namesNoFile(words[1:], i-1) || isOption && (previous == "--grep" || strings.HasPrefix(words[i], "--grep="))
	case "tar", "rsync":
		return isOption && (previous == "--exclude" || strings.HasPrefix(words[i], "--exclude="))
	case "diff":
		return isOption && (precedesExclusion(previous) || strings.HasPrefix(words[i], "--exclude="))
	case "find":
		const longestQuery = 200 // each name is tried on the whole of it
		query := findQuery{words[splitFind(words):], func(string, string) bool { return true }}
		root := unknown
		if strings.HasSuffix(previous, "path") {
			root = strings.TrimSuffix(words[i], path.Base(words[i]))
		}
		actsOn := func(isFolder bool) bool {
			return query.actsOn(foundEntry{root: root, inside: path.Base(words[i]), isFolder: isFolder})
		}
		return isNameTest(previous) && len(words) < longestQuery && !actsOn(false) && !actsOn(true)
	}
	return false
}

// afterPattern returns the position that follows a search's pattern, which may happen to be a folder's name.
func afterPattern(words []string) int {
	takesValue := []string{"-A", "-B", "-C", "-m", "-d", "-g", "-t", "--glob", "--type", "--include", "--exclude", "--exclude-dir"}
	for i := 1; i < len(words); i++ {
		givesPattern := words[i] == "--" || strings.HasPrefix(words[i], "--regexp=") || len(words[i]) > 2 && strings.HasPrefix(words[i], "-e")
		if givesPattern || (words[i] == "-" || !strings.HasPrefix(words[i], "-")) && !slices.Contains(takesValue, words[i-1]) {
			return i + 1
		}
	}
	return len(words)
}
