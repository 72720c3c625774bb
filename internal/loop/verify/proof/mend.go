package proof

import (
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/internal/loop/verify/results"
	"github.com/harnessd/harness/internal/loop/verify/source"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
)

// noteNothingMended finds a task that was to mend failures which gates.baseline has excused, since it named no test exactly.
func (j *judge) noteNothingMended() {
	standing := slices.IndexFunc(j.Findings, func(finding protocol.Finding) bool { return finding.Kind == protocol.FindingAlreadyFailing })
	if standing < 0 {
		return
	}
	finding := protocol.Finding{Kind: protocol.FindingStillFailing, Test: j.Findings[standing].Test}
	mended := slices.ContainsFunc(j.Gates, func(g Gate) bool { return failsOnlyThen(j.before[g.Line], g.Now) })
	title, _, _ := strings.Cut(j.Task, "\n")
	isWanted := func(g Gate) bool { return g.Now.ExitCode != 0 && strings.Contains(j.Task, "`"+g.Line+"` pass") }
	switch {
	case allArePassing.In(j.Task), mendsThemAll.In(title), slices.ContainsFunc(j.Gates, isWanted):
		finding.Message = "the task asks that all tests pass, and some that failed before it still fail"
	case !mended && j.mayAskToMend(title):
		finding.Message = "the task may be about what fails, and all that failed before it still does"
	default:
		return
	}
	j.review(finding)
}

// mayAskToMend reads only the title, since the criteria of any task may speak of tests. It reads each clause by itself,
// so that "Fix the login and add a test" asks for no such thing. Only the first of its three signs needs English.
func (j *judge) mayAskToMend(title string) bool {
	clauses := betweenClauses().Split(title, -1)
	if slices.ContainsFunc(clauses, mendingChecks.In) {
		return true
	}
	isSource := func(s checks.Sorted) bool { return source.LanguageOf(s.Path, string(s.New.Bytes())) != source.Unknown }
	if !slices.ContainsFunc(j.Change, isSource) {
		return false
	}
	isItsTest := func(test results.Test) bool { return isNamedAfter(test, withoutVerbs(clauses)) }
	return speaksOfTests.In(title) && !j.checksChanged() ||
		slices.ContainsFunc(j.Gates, func(g Gate) bool { return slices.ContainsFunc(g.Now.With(results.Failed), isItsTest) })
}

// withoutVerbs drops the word that opens a clause such as "add a limit", which would be taken for the name in test_add.
// In a clause as short as "add reparieren", it may well be that name.
func withoutVerbs(clauses []string) (text string) {
	for _, clause := range clauses {
		if clause = strings.TrimSpace(clause); strings.Count(clause, " ") > 1 || clause != strings.ToLower(clause) {
			clause = openingVerb.Without(clause)
		}
		text += " " + clause
	}
	return text
}

// isNamedAfter reports whether a test bears the name of something in a text, as test_add and TestAdd do for "Fix add".
func isNamedAfter(test results.Test, text string) bool {
	return slices.ContainsFunc(test.Words(), func(word string) bool {
		subject := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(word), "test"), "_")
		return testName.In(word) && source.Mentions(unspacedScript().ReplaceAllString(strings.ToLower(text), " "), subject)
	})
}

const failable = `\b(tests?|specs?|suite|build|ci|lint(er|ing)?|gates?)\b`

var (
	betweenClauses = pattern.New(`(?i)[,;]|\.\s|\b(and|with|by|then|plus)\b`)
	mendingChecks  = pattern.New(`(?i)\b(fix|mend|repair|unbreak)\b.*` + failable + `|` + failable + `.*\b(pass|passes|passing|green|fail|fails|(is|are) (failing|red|broken))\b`)
	speaksOfTests  = pattern.New(`(?i)\b(test(s|es|y|en)|pruebas?)\b|^test\b|\btest$|тест|测试|測試|テスト|테스트`)
	openingVerb    = pattern.New(`^\p{Lu}?\p{Ll}+ `)
	mendsThemAll   = pattern.New(`(?i)^(fix|mend|repair|resolve|get|make)( (all|the|remaining|failing|broken|red|unit))* (tests|specs|test failures|(test )?suite|ci)( to)?( (pass|passing|green))?( again)?\.?$`)
	unspacedScript = pattern.New(`[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]+`)
	// "All new tests pass" and "All tests still pass" ask for less.
	allArePassing = pattern.New(`(?i)\b(all|every|whole|entire|full)( of)?( the)?( unit| test)? (tests?|specs?|suite)( should| must| to| is| are| be| now)* (pass|passes|passing|green)\b`)
)
