package skills

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/internal/text/textfile"
)

const (
	largestFile        = 256 << 10
	longestDescription = 8000
)

var (
	fitName = pattern.New(`^[\pL\pN_-][\pL\pN\pM_.-]{0,63}$`)
	keyLine = pattern.New(`^([\w-]+(?: [\w-]+)?)[\s\x{a0}]*:`)
)

// A Document is Markdown that may have YAML front matter: a skill, a command, a rule or a sub-agent's definition.
type Document struct {
	Body string
	// Fields are the front matter, by keys in lower case without spaces, _ and -. A list is joined by commas.
	Fields map[string]string
}

// ReadText returns a small text file with LF line endings.
func ReadText(path string) (string, error) { return textfile.ReadLF(path, largestFile) }

// ParseDocument parts text into its front matter, if it has any, and its body.
func ParseDocument(text string) (Document, error) {
	text = strings.TrimSpace(text)
	first, rest, _ := strings.Cut(text, "\n")
	if strings.TrimSpace(first) != "---" {
		return Document{Body: text}, nil
	}
	end := 0
	for line := range strings.Lines(rest) {
		if strings.TrimRight(line, " \t\n\u00a0") == "---" {
			return Document{Body: strings.TrimSpace(rest[end+len(line):]), Fields: parseFields(rest[:end])}, nil
		}
		end += len(line)
	}
	return Document{}, errors.New("its front matter needs a line --- after it")
}

// Name returns the name that the document gives, or else that of its file, as one word that is safe in a path.
func (d Document) Name(fileName string) (string, error) {
	for _, name := range []string{d.Fields["name"], fileName} {
		if name = strings.Join(strings.Fields(name), "-"); fitName.In(name) {
			return name, nil
		}
	}
	return "", errors.New("its name must be at most 64 letters, digits, - and _")
}

// Description returns the description on one line.
func (d Document) Description() string {
	// Claude Code writes the line breaks of a description that it makes as \n.
	return quote.CutEnd(quote.Flat(strings.ReplaceAll(d.Fields["description"], `\n`, " ")), longestDescription)
}

// Is reports whether a field says yes, or returns otherwise if it is not there.
func (d Document) Is(key string, otherwise bool) bool {
	if d.Fields[key] == "" {
		return otherwise
	}
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(d.Fields[key]))
}

func bare(key string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.TrimSpace(key)))
}

// parseFields reads YAML. People write "description: Use when: ...", which is not YAML but is plain
// enough, so then each entry is read by itself, and only one that is broken is taken as text.
func parseFields(front string) map[string]string {
	fields := map[string]string{}
	if readYAML(front, fields) {
		return fields
	}
	for _, entry := range entries(front) {
		if key, value, _ := strings.Cut(entry, ":"); !readYAML(entry, fields) {
			fields[bare(key)] = strings.TrimSpace(value)
		}
	}
	return fields
}

func readYAML(text string, into map[string]string) bool {
	var nodes map[string]yaml.Node
	if yaml.Unmarshal([]byte(text), &nodes) != nil {
		return false
	}
	for key, node := range nodes {
		items := []string{node.Value}
		if node.Kind == yaml.SequenceNode {
			items = nil
			for _, item := range node.Content {
				items = append(items, item.Value)
			}
		}
		into[bare(key)] = strings.TrimSpace(strings.Join(items, ","))
	}
	return true
}

// entries parts front matter at its keys. A description's examples have lines such as "user: ...", so only a key that is known ends it.
func entries(front string) (found []string) {
	known := strings.Fields(`name tools disallowedtools allowedtools model agent permissionmode maxturns effort skills hooks
		color license metadata version paths argumenthint userinvocable disablemodelinvocation`)
	start, end, describing := 0, 0, false
	for line := range strings.Lines(front) {
		if key := keyLine.Groups(line); key != nil && (!describing || slices.Contains(known, bare(key[1]))) {
			found, start, describing = append(found, front[start:end]), end, bare(key[1]) == "description"
		}
		end += len(line)
	}
	return append(found, front[start:])
}
