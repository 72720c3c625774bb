package permit

import (
	"iter"
	"path"
	"slices"
	"strings"
)

// sweepOf returns how a command sweeps, and which of its words may name a folder. It returns nil for any other command.
// feeds says that a mere list of files, such as find prints, may go to a command that reads them.
func sweepOf(words []string, feeds bool) (s *sweep, from, to int) {
	switch path.Base(words[0]) {
	case "grep", "egrep", "fgrep":
		return grepSweep(words), afterPattern(words), len(words)
	case "rgrep":
		return grepSweep(append(slices.Clip(words), "-r")), afterPattern(words), len(words)
	case "rg", "ag":
		if !slices.Contains(words, "--files") {
			return ripgrepSweep(words), afterPattern(words), len(words)
		} else if feeds {
			return ripgrepSweep(words), 1, len(words)
		}
	case "diff":
		if hasOption(words, "-r", "--recursive") {
			return &sweep{}, 1, len(words)
		}
	case "git":
		rest := withoutGitOptions(words)[1:]
		at := len(words) - len(rest)
		if len(rest) > 0 && rest[0] == "grep" {
			return gitSweep(rest[afterPattern(rest):], !hasOption(rest, "--no-index", "--no-exclude-standard")), at + afterPattern(rest), len(words)
		} else if len(rest) > 0 && rest[0] == "ls-files" && feeds {
			others := hasOption(rest, "-o", "--others") && !hasOption(rest, "--exclude-standard") || hasOption(rest, "-i", "--ignored")
			return gitSweep(rest[1:], !others), at + 1, len(words)
		}
	case "find":
		tests := 1 + slices.IndexFunc(words[1:], func(word string) bool { return word == "!" || word == "(" || len(word) > 2 && word[0] == '-' })
		if tests == 0 {
			tests = len(words)
		}
		if feeds || slices.Contains(words, "-exec") || slices.Contains(words, "-execdir") {
			return findSweep(words[tests:]), 1, tests
		}
	}
	return nil, 0, 0
}

// grepSweep follows GNU grep, which reads a file that no filter matches unless the first is an --include.
func grepSweep(words []string) *sweep {
	s, recurses := &sweep{}, hasOption(words, "-r", "-R", "--recursive", "--dereference-recursive")
	for option, value := range optionsIn(words) {
		switch option {
		case "--include", "--exclude":
			s.filters = append(s.filters, filter{value, option == "--include"})
		case "--exclude-dir":
			s.exceptIn = append(s.exceptIn, value)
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
		readsInput:   true,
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
	s := &sweep{skipsIgnored: skipsIgnored}
	for _, word := range operands {
		if strings.HasPrefix(word, "*.") {
			s.filters = append(s.filters, filter{word, true})
		} else if !strings.HasPrefix(word, "-") {
			return &sweep{skipsIgnored: skipsIgnored}
		}
	}
	s.onlyFiltered = len(s.filters) > 0
	return s
}

// findSweep heeds only the tests of names. Where it can't tell what they come to, the sweep reads more.
func findSweep(tests []string) *sweep {
	s, branches := &sweep{onlyFiltered: true}, findBranches(tests)
	for _, branch := range branches {
		var taken, passedOver []filter
		for i := 1; i < len(branch); i++ {
			negated := i > 1 && (branch[i-2] == "!" || branch[i-2] == "-not")
			switch {
			case branch[i] == "(" && (branch[i-1] == "!" || branch[i-1] == "-not"):
				return &sweep{}
			case branch[i-1] == "-name" && !negated:
				taken = append(taken, filter{branch[i], true})
			case len(branches) > 1 || !negated:
			case branch[i-1] == "-name":
				passedOver = append(passedOver, filter{branch[i], false})
			case branch[i-1] == "-path" && branch[i] == "*/.*":
				s.skipsHidden = true
			}
		}
		s.filters, s.onlyFiltered = slices.Concat(s.filters, taken, passedOver), s.onlyFiltered && len(taken) > 0
	}
	return s
}

// findBranches splits find's tests at each -o, and leaves out the branches that only prune.
// With no action at all, find prints what it prunes too.
func findBranches(tests []string) [][]string {
	isAction := func(word string) bool { return strings.HasPrefix(word, "-exec") || strings.HasPrefix(word, "-print") }
	var branches [][]string
	start, depth, acts := 0, 0, slices.ContainsFunc(tests, isAction)
	for i, word := range tests {
		switch branch := tests[start:i]; word {
		case "(":
			depth++
		case ")":
			depth--
		case "-o", "-or":
			onlyPrunes := acts && depth == 0 && len(branch) > 0 && branch[len(branch)-1] == "-prune" && !slices.ContainsFunc(branch, isAction)
			if start = i + 1; !onlyPrunes {
				branches = append(branches, branch)
			}
		}
	}
	return append(branches, tests[start:])
}

// optionsIn yields each option with what may be its value: what follows its equals sign, or else the next word.
func optionsIn(words []string) iter.Seq2[string, string] {
	return func(yield func(option, value string) bool) {
		for i, word := range words {
			option, value, joined := strings.Cut(word, "=")
			if !joined && i+1 < len(words) {
				value = words[i+1]
			}
			if strings.HasPrefix(option, "-") && !yield(option, value) {
				return
			}
		}
	}
}

// namesNoFile reports whether the word at i is what a search looks for or leaves out, and so stands for no file that it reads.
func namesNoFile(words []string, i int) bool {
	if words[0] != "grep" && words[0] != "rg" || slices.Contains(words[:i+1], unknown) {
		return false
	}
	isPattern := i == afterPattern(words)-1 && !hasOption(words, "-e", "-f", "--regexp", "--file")
	return isPattern || strings.HasPrefix(words[i], "--exclude=") || strings.HasPrefix(words[i], "--exclude-dir=")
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
