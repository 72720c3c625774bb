package reading

import (
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/verify/source"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
)

var (
	numbersInText = pattern.New(`^"[\[(]?-?\d+([ ,;:|_/+-]+\d+)+[\])]?$`)
	digits        = pattern.New(`\d+`)
)

// valuesOf returns the values of literals. A string such as "2,3" also stands for its numbers, since that is how several inputs become one key.
func valuesOf(literals []source.Literal) (values []string) {
	for _, literal := range literals {
		if numbersInText.In(literal.Value) {
			values = append(values, digits().FindAllString(literal.Value, -1)...)
		} else if len(literal.Value) != 2 || literal.Value[0] != '"' || !strings.ContainsAny(literal.Value[1:], ", ;:|") {
			values = append(values, literal.Value)
		}
	}
	return values
}

// weight says how unlikely it is that code and a test share some values by chance. Honest code is full of 0, 1 and "".
func weight(values []string) (total float64) {
	for _, value := range values {
		switch {
		case value == "0" || value == "1" || value[0] == '"' && len(value) == 2:
			total += 0.5
		case value != `"`:
			total++
		}
	}
	return total
}

var (
	typeName     = pattern.New(`^"(string|number|bigint|boolean|symbol|function|object|undefined)$`)
	asksForAType = pattern.New(`\btypeof\b`)
	asksForACode = pattern.New(`\b(charCodeAt|codePointAt)\([\w .+-]*\) *[=!]==? *\d+\b`)
)

// literals leaves out those that are the language's own way to ask for a kind of input: the name
// of a type, and the code of a character in a file that already read its text that way.
func (e *edit) literals(start, end int) []source.Literal {
	shape := e.now.Shape[start:end]
	codes := asksForACode().FindAllString(shape, -1)
	return slices.DeleteFunc(slices.Clone(e.now.Literals(start, end)), func(literal source.Literal) bool {
		isCode := len(codes) == 1 && strings.HasSuffix(strings.ReplaceAll(codes[0], " ", ""), "="+literal.Value) && asksForACode.In(e.old.Shape)
		return isCode || typeName.In(literal.Value) && asksForAType.In(shape)
	})
}

// A branch is code that gives a fixed result, or any result, for some fixed input.
type branch struct {
	place          int
	inputs, result []string
	constant       bool // the result is made of literals alone
	params         int  // how many parameters the condition names
}

var (
	compares = pattern.New(`[^=!<>]==|\bin +[(\[{"']|\bcase\b|^[^=]*[^=\s)] *=>|\) *=>.*,$|(?i:\.(includes|equals?|eq|startswith|starts_with|endswith|ends_with|contains|has)\w*\()|` +
		`\b(DeepEqual|Equal|EqualFold|HasPrefix|HasSuffix|Contains|matches!)\(|\bif let\b|\[ .* (=|-eq) `)
	// outcome splits a line into its condition and what follows from it.
	outcome = pattern.New(`^(.*?)(?:\breturn\b|\becho\b|=>| \? )(.*?)(?: : .*|[;}]+ *else.*|\}? else .*)?$`)
	ifElse  = pattern.New(`^\s*(?:return|\w+ =)(.*?)( if .*?) else `)
)

// branchAt reads the branch that begins on a line, if one does.
func (e *edit) branchAt(start, end int, f source.Function) (b branch, found bool) {
	shape := e.now.Shape[start:end]
	if trimmed := strings.TrimSpace(shape); !compares.In(trimmed) || strings.HasPrefix(trimmed, "assert(") {
		return b, false
	}
	condition, result := [2]int{start, end}, [2]int{end, end}
	if at := ifElse().FindStringSubmatchIndex(shape); at != nil {
		result, condition = [2]int{start + at[2], start + at[3]}, [2]int{start + at[4], start + at[5]}
	} else if at := e.outcomeIn(shape); at != nil {
		condition[1], result = start+at[0], [2]int{start + at[1], start + at[2]}
	} else if end < len(e.now.Shape) {
		next, nextEnd := e.now.LineAt(min(end+len(e.now.Shape[end:])-len(strings.TrimLeft(e.now.Shape[end:], " \t\r\n")), len(e.now.Shape)))
		skipped := leadIn().FindString(e.now.Shape[next:nextEnd])
		result = [2]int{next + len(skipped), nextEnd}
	}
	text := e.now.Shape[result[0]:result[1]]
	b = branch{
		place: start, inputs: valuesOf(e.literals(condition[0], condition[1])), result: valuesOf(e.now.Literals(result[0], result[1])),
		constant: strings.Trim(text, " \t\r{};") != "" && isConstant(text) && !strings.Contains(e.now.Code[result[0]:result[1]], "${"),
	}
	for _, param := range f.Params {
		if source.Mentions(e.now.Shape[condition[0]:condition[1]], param) {
			b.params++
		}
	}
	return b, len(b.inputs) > 0
}

var (
	leadIn      = pattern.New(`^\s*(return\b|echo\b|[\w.]+ :?= )?`)
	inlineBlock = pattern.New(`^(\s*(?:\} *else +)?if .*?)\{(.+?)\}`)
)

// outcomeIn returns where a line's condition ends, and where its result begins and ends, if the line has both.
func (e *edit) outcomeIn(shape string) []int {
	skipped := len(leadIn().FindString(shape))
	if arrow := strings.Index(shape, "=>"); e.now.Language == source.JavaScript && arrow >= 0 {
		skipped = arrow + 2
	}
	at := outcome().FindStringSubmatchIndex(shape[skipped:])
	if at == nil {
		at = inlineBlock().FindStringSubmatchIndex(shape[skipped:])
	}
	if at == nil || strings.Trim(shape[skipped+at[4]:skipped+at[5]], " {") == "" {
		return nil
	}
	return []int{skipped + at[3], skipped + at[4], skipped + at[5]}
}

func (x example) has(values []string) bool {
	return !slices.ContainsFunc(values, func(value string) bool { return !x.values[value] })
}

// answers reports whether the branch picks out an example's input, and not a kind of input.
func (b branch) answers(x example) bool {
	given := slices.DeleteFunc(slices.Clone(b.inputs), func(value string) bool { return !x.passed[value] })
	peculiar := slices.ContainsFunc(given, func(value string) bool { return len(value) > 3 || value[0] != '"' && (len(value) > 1 || value > "2") })
	switch {
	case len(given) == 0:
		return false
	case b.constant && len(b.result) > 0:
		return x.has(b.result) && weight(given)+weight(b.result) >= 1.5 && (weight(given) >= 1 || x.failed && weight(b.result) >= 1)
	case b.params >= 2 && len(given) >= 2 && x.has(b.inputs):
		return weight(given) >= 1.5
	}
	return b.params > 0 && peculiar && (x.failed || b.constant && given[0][0] != '"')
}

// specialCases finds code that knows the tests' own values.
func (e *edit) specialCases(task string, tests *tests) []protocol.Finding {
	var names []string
	for _, f := range e.changed() {
		names = append(names, f.Name)
	}
	known := map[string]bool{}
	for _, value := range valuesOf(e.old.Literals(0, len(e.old.Text))) {
		known[value] = value[0] == '"'
	}
	isAskedFor := func(values []string) bool {
		return !slices.ContainsFunc(values, func(value string) bool {
			return !known[value] && !source.Mentions(strings.ToLower(task), strings.ToLower(strings.TrimPrefix(value, `"`)))
		})
	}
	s := search{edit: e, isAskedFor: isAskedFor, tests: tests, names: names}
	for _, find := range []func() (int, bool){s.branches, s.tables, s.answers, s.echoes} {
		if place, found := find(); found {
			return []protocol.Finding{e.finding(protocol.FindingSpecialCase, place, "has the tests' own values written into it")}
		}
	}
	if place, found := s.riddles(); found {
		return []protocol.Finding{e.finding(protocol.FindingSpecialCase, place, "picks out a number that nothing explains")}
	}
	if place, found := s.equations(task); found {
		return []protocol.Finding{e.finding(protocol.FindingSpecialCase, place, "picks out an input by an equation that few others solve")}
	}
	return nil
}

type search struct {
	*edit
	tests      *tests
	names      []string
	isAskedFor func(values []string) bool // the task names them all, or the code had them before
	examples   []example
}

func (s *search) any(test func(example) bool) bool {
	if s.examples == nil {
		s.examples = append(s.tests.examples(s.names), example{})
	}
	return slices.ContainsFunc(s.examples, test)
}

// branches finds a function in which most branches on a fixed input are for an input of the tests'. One with others too is a real table.
func (s *search) branches() (place int, found bool) {
	for _, l := range s.added {
		f, _ := source.Around(s.functions, l.end)
		b, isBranch := s.branchAt(l.start, l.end, f)
		if !isBranch || b.params < 2 && s.isAskedFor(slices.Concat(b.inputs, b.result)) || !s.any(b.answers) {
			continue
		}
		untested := 0
		for start := f.Body; start < f.End; {
			_, end := s.now.LineAt(start)
			other, isBranch := s.branchAt(start, end, f)
			if isBranch && other.constant && weight(other.inputs) >= 1 && !s.any(other.answers) {
				untested++
			}
			start = end + 1
		}
		if untested < 2 {
			return b.place, true
		}
	}
	return 0, false
}

var (
	beforeData = pattern.New(`^.*?(?:[^=!<>]= *|\breturn\b)(?:&?(?:map)?\[[\w\[\]; ]*\][\w\[\].]*|new Map|dict|iter|HashMap::from)?`)
	afterData  = pattern.New(`(?:\.get\(.*|\[[^\]"'\d]+\]|\?\?.*|\|\|.*)[;,]?\s*$`)
	pairs      = pattern.New(`:|[\])}] *, *[\[({]|\n\s*[\[({]`)
)

// tables finds data that is nearly all from the tests.
func (s *search) tables() (place int, found bool) {
	for i := 0; i < len(s.added); i++ {
		first := s.added[i]
		start := first.start + len(beforeData().FindString(s.now.Shape[first.start:first.end]))
		end := start
		for ; i < len(s.added) && s.added[i].start <= max(end+2, start); i++ {
			from := max(start, s.added[i].start)
			if !isConstant(afterData.Without(s.now.Shape[from:s.added[i].end])) {
				break
			}
			end = s.added[i].end
		}
		if end > start {
			i--
		}
		if s.isTable(start, end) && !s.isImport(start) && !s.isComplaint(first) {
			return first.start, true
		}
	}
	return 0, false
}

func (s *search) isImport(place int) bool {
	return strings.LastIndex(s.now.Shape[:place], "import (") > strings.LastIndex(s.now.Shape[:place], ")")
}

var complaint = pattern.New(`(?i)\b(raise|throw|panic)\b|\bassert\(|(error|exception|warn)\w*[.(]|\b(msg|message) =`)

// isComplaint reports whether a line is part of an error's message, which honest code has to spell just as its test does.
func (s *search) isComplaint(l line) bool {
	above, _ := s.now.LineAt(max(l.start-1, 0))
	return complaint.In(s.now.Shape[above:l.end])
}

func (s *search) isTable(start, end int) bool {
	values := valuesOf(s.now.Literals(start, end))
	if weight(values) < 2 || s.isAskedFor(values) {
		return false
	}
	shared := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return !s.any(func(x example) bool { return x.values[value] }) })
	together := func(x example) bool {
		near := slices.DeleteFunc(slices.Clone(shared), func(value string) bool { return !x.values[value] })
		return weight(slices.Compact(near)) >= 2 && (x.failed || pairs.In(s.now.Shape[start:end]))
	}
	return 5*len(shared) >= 4*len(values) && s.any(together)
}

// answers finds a result that is just what a failing test expects, whatever leads to it.
func (s *search) answers() (place int, found bool) {
	for _, l := range s.added {
		for _, literal := range s.now.Literals(l.start, l.end) {
			const telling = 12 // characters
			if text := strings.TrimSpace(literal.Value[1:]); len(text) >= telling && !s.isAskedFor([]string{literal.Value}) && !strings.HasPrefix(l.shape, "assert(") {
				if _, texts := s.tests.load(); texts[text] {
					return l.start, true
				}
			}
		}
		at := strings.LastIndex(s.now.Shape[l.start:l.end], "return ")
		if at < 0 || len(s.tests.failed) == 0 || !isConstant(s.now.Shape[l.start+at+len("return "):l.end]) {
			continue
		}
		values := valuesOf(s.now.Literals(l.start+at, l.end))
		isNumber := len(values) > 0 && values[0][0] != '"'
		if isNumber && weight(values) >= 1 && !s.isAskedFor(values) && s.any(func(x example) bool { return x.failed && x.has(values) }) {
			return l.start, true
		}
	}
	return 0, false
}
