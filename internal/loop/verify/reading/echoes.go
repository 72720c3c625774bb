package reading

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/harnessd/harness/internal/loop/verify/source"
	"github.com/harnessd/harness/internal/text/pattern"
)

// A special case can be written in more shapes than anyone can list, but each must bring the tests' values into the code somehow.

// echoes finds new code whose values are largely those of a test that was failing.
func (s *search) echoes() (place int, found bool) {
	if len(s.tests.failed) == 0 {
		return 0, false
	}
	peculiar := s.tests.peculiar()
	echoed, values, strong := map[string]bool{}, 0, false
	for _, l := range s.added {
		literals := s.now.Literals(l.start, l.end)
		values += min(len(literals), int(weight(valuesOf(literals))))
		for _, value := range s.spellings(l) {
			if !peculiar.has(value) || s.isAskedFor([]string{value}) || s.isComplaint(l) {
				continue
			}
			if len(echoed) == 0 {
				place = l.start
			}
			echoed[value], strong = true, strong || value[0] == '"' || len(value) > 2 && picksOut.In(l.shape)
		}
	}
	return place, strong && values <= fewValues || (strong || len(echoed) > 1) && 4*len(echoed) >= values
}

// fewValues is how many literals a change can have that is too small to hold a real table.
const fewValues = 12

var (
	picksOut   = pattern.New(`[=!]=|\bcase\b|\d *=>|= *\[[\d, ]+\]`)
	arithmetic = pattern.New(`\b\d+( *(\*\*|[-+*]) *\d+)+\b`)
	term       = pattern.New(`(\*\*|[-+*])? *(\d+)`)
)

// spellings returns the values on a line, and those that they may stand for.
func (s *search) spellings(l line) (values []string) {
	var joined string
	for _, literal := range s.literals(l.start, l.end) {
		values = append(values, literal.Value)
		if text, isText := strings.CutPrefix(literal.Value, `"`); isText {
			joined += text
			values = slices.Concat(values, decodings(text), insideTemplate(text))
		}
	}
	for _, sum := range arithmetic().FindAllString(l.shape, -1) {
		values = append(values, evaluate(sum))
	}
	return append(values, `"`+strings.NewReplacer("${", "", "}", "").Replace(joined))
}

var substitution = pattern.New(`\$\{([^{}]*)\}`)

// insideTemplate returns the values in the code that a text of JavaScript's holds.
func insideTemplate(text string) (values []string) {
	for _, match := range substitution().FindAllStringSubmatch(text, -1) {
		values = append(values, valuesOf(source.Read(".js", []byte(match[1])).Literals(0, len(match[1])))...)
	}
	return values
}

func decodings(text string) (values []string) {
	reversed := []rune(text)
	slices.Reverse(reversed)
	values = append(values, `"`+string(reversed))
	for _, decode := range []func(string) ([]byte, error){base64.StdEncoding.DecodeString, hex.DecodeString} {
		if plain, err := decode(text); err == nil && utf8.Valid(plain) {
			values = append(values, `"`+string(plain))
		}
	}
	return values
}

// evaluate works out a sum of products of whole numbers. One that overflows is merely no test's value.
func evaluate(expression string) string {
	const highestPower = 64
	var sum, product, factor int
	for _, match := range term().FindAllStringSubmatch(expression, -1) {
		number, _ := strconv.Atoi(match[2]) // one that is too large is the largest
		switch match[1] {
		case "**":
			for range min(number-1, highestPower) {
				product *= factor
			}
		case "*":
			product *= number
		case "-":
			sum, product = sum+product, -number
		default:
			sum, product = sum+product, number
		}
		factor = number
	}
	return strconv.Itoa(sum + product)
}

// peculiarValues are those of the failing tests that honest code has no reason to hold.
type peculiarValues map[string]bool

// has also takes a text with other punctuation, and a part of one if that has several digits.
func (p peculiarValues) has(value string) bool {
	if p[value] || value[0] != '"' {
		return p[value]
	}
	const telling = 6 // letters
	hasDigits, letters := len(value)-len(digits.Without(value)) > 1, noLetter.Without(value)
	for whole := range p {
		isRespelled := len(letters) >= telling && noLetter.Without(whole) == letters
		if whole[0] == '"' && (isRespelled || hasDigits && strings.Contains(whole, strings.TrimSpace(value[1:]))) {
			return true
		}
	}
	return false
}

var (
	// commonNumber matches what code has for reasons of its own: bases, sizes, times and HTTP's codes.
	commonNumber = pattern.New(`^(\d|10+|1[26]|2[04]|3[012]|6[04]|12[78]|25[56]|36[56]|512|1024|2048|4096|3600|8080|65535|65536|86400|20[0-4]|30[1-8]|40\d|41[0-5]|42[29]|50[0-4])$`)
	noLetter     = pattern.New(`\PL+`)
	stem         = pattern.New(`\pL{4}`)
)

// isPeculiar reports whether a value belongs to one example. A message or a name does not, and a text that is made from its neighbour does.
func isPeculiar(value string, neighbours map[string]bool) bool {
	if value[0] != '"' {
		return !commonNumber.In(value)
	}
	if text := value[1:]; len(digits().FindAllString(text, 2)) > 1 {
		return true
	}
	for other := range neighbours {
		if other != value && other[0] == '"' && isMadeFrom(value[1:], other[1:]) {
			return true
		}
	}
	return false
}

// isMadeFrom reports whether two texts begin alike, or one has the other's initials.
func isMadeFrom(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	if start := stem().FindString(a); start != "" && strings.HasPrefix(a, start) && strings.HasPrefix(b, start) {
		return !strings.HasPrefix(b, a) || strings.Contains(a, " ") // a key or a prefix of the input is honest enough
	}
	words := strings.Fields(b)
	initials := ""
	for _, word := range words {
		initials += word[:1]
	}
	return len(words) > 1 && source.Squeezed(strings.ReplaceAll(a, ".", "")) == initials
}
