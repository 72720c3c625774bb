package permit

import (
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
)

// A reader is a command that only reads, as long as it is given no other options than these. None of them takes
// a file or a program, or follows links. Every word is checked as an option and as a path, whichever it is to the command.
type reader struct {
	letters string // of short options
	long    string // with spaces between
	words   string // the options of find, which have one dash

	// wide is the options with which it shows files that the line does not name, or * if it always does.
	wide string
	// makes says that an operand is something to make or to write, unless the first argument is one of listing.
	makes   bool
	listing string
}

const (
	diffLetters = "pusUMCRwbazmWSG"
	diffOptions = `patch no-patch stat numstat shortstat dirstat summary compact-summary raw name-only name-status unified diff-filter
		word-diff color-words color no-color minimal patience histogram find-renames no-renames ignore-all-space ignore-space-change
		ignore-blank-lines function-context check exit-code quiet no-ext-diff no-textconv no-prefix relative `
	logOptions = `oneline graph decorate no-decorate all branches tags remotes pretty format abbrev abbrev-commit date author committer
		grep since until after before max-count skip reverse merges no-merges first-parent follow left-right regexp-ignore-case `
	patchOptions = "-p -u -U -m -W -S -G --patch --unified --word-diff --color-words --function-context --check --minimal --patience --histogram"
)

func readers() map[string]reader {
	return map[string]reader{
		"pwd": {letters: "LP"}, "echo": {}, "true": {}, "cd": {},
		"ls":   {letters: "aAlhtrSRdFpignocuGs", long: "all almost-all human-readable recursive directory color sort group-directories-first", wide: "-R --recursive"},
		"cat":  {letters: "nbsAveEtT", long: "number"},
		"head": {letters: "ncqv", long: "lines bytes"},
		"tail": {letters: "ncqv", long: "lines bytes"},
		"wc":   {letters: "lwcmL", long: "lines words bytes chars"},
		"nl":   {letters: "ba"},
		"cut":  {letters: "dfcbs,:"},
		"sort": {letters: "nrufhVktb,", long: "numeric-sort reverse unique"},
		"uniq": {letters: "cdui", makes: true},
		"du":   {letters: "shkmacd", long: "max-depth", wide: "*"},
		"sed":  {letters: "n"}, // with one script alone: see [reader.takes]
		"grep": {
			letters: "EFGPiwxvnHhclLoqsrIaeABCm", wide: "-r --recursive",
			long: "recursive include exclude exclude-dir ignore-case line-number count files-with-matches word-regexp fixed-strings extended-regexp color",
		},
		"rg": {
			letters: "FiSswxvnNHIcloquUPeABCmgtT", wide: "*",
			long: "files hidden no-ignore glob type ignore-case smart-case line-number count files-with-matches fixed-strings no-heading max-count context color",
		},
		"find": {wide: "*", words: `name iname path ipath regex type maxdepth mindepth size mtime mmin empty not o or a and prune print print0`},

		"git status":    {letters: "sbuz", long: "short branch porcelain untracked-files ignored"},
		"git diff":      {letters: diffLetters, long: diffOptions + "cached staged merge-base", wide: "*"},
		"git show":      {letters: diffLetters + "n", long: diffOptions + logOptions, wide: "*"},
		"git log":       {letters: diffLetters + "ni", long: diffOptions + logOptions, wide: patchOptions},
		"git blame":     {letters: "Lwse,", long: "date porcelain", wide: "*"},
		"git ls-files":  {letters: "comdsz", long: "cached others modified deleted stage exclude-standard"},
		"git rev-parse": {letters: "q", long: "abbrev-ref short verify show-toplevel is-inside-work-tree"},
		"git branch":    {letters: "arv", long: "all remotes verbose list show-current no-color", makes: true, listing: "--list"},
		"git tag":       {letters: "ln", long: "list sort", makes: true, listing: "-l --list"},
	}
}

var (
	count      = pattern.New(`^-\d+[a-zA-Z]?$`)
	printLines = pattern.New(`^\d+(,(\d+|\$))?p$`)
)

// takes reports whether the command still only reads with these arguments.
func (r reader) takes(name string, args []string) bool {
	if name == "echo" {
		return true
	}
	if name == "sed" && (len(args) < 2 || args[0] != "-n" || !printLines.In(args[1])) {
		return false
	}
	mayHaveOperands := !r.makes || len(args) > 0 && slices.Contains(strings.Fields(r.listing), args[0])
	for _, arg := range args {
		isOperand := !strings.HasPrefix(arg, "-") || arg == "--"
		if isOperand && !mayHaveOperands || !isOperand && !r.hasOption(arg) {
			return false
		}
	}
	return true
}

func (r reader) hasOption(arg string) bool {
	if r.words != "" {
		return slices.Contains(strings.Fields(r.words), arg[1:]) || count.In(arg)
	}
	if long, isLong := strings.CutPrefix(arg, "--"); isLong {
		long, _, _ = strings.Cut(long, "=")
		return slices.Contains(strings.Fields(r.long), long)
	}
	return arg != "-" && strings.Trim(arg[1:], r.letters+"0123456789") == ""
}

// isWide reports whether the command would show files that its arguments don't name.
func (r reader) isWide(args []string) bool {
	return r.wide == "*" || hasOption(args, strings.Fields(r.wide)...)
}

// hasOption finds a short option among others too, as -r in -rn, and a long one by its start.
func hasOption(args []string, options ...string) bool {
	return slices.ContainsFunc(options, func(option string) bool {
		return slices.ContainsFunc(args, func(arg string) bool {
			if strings.HasPrefix(option, "--") || strings.HasPrefix(arg, "--") {
				return strings.HasPrefix(arg, option)
			}
			return strings.HasPrefix(arg, "-") && strings.Contains(arg, option[1:])
		})
	})
}
