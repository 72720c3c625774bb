package claude

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

const transcriptSuffix = ".jsonl"

func configDir(program cli.Program) string {
	return cmp.Or(program.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(program.Home(), ".claude"))
}

// transcripts returns the files in which the CLI keeps a folder's conversations.
func transcripts(program cli.Program, dir string) (paths []string) {
	const longestName = 200 // past which it cuts the name, and adds a hash
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	var name []byte
	for _, unit := range utf16.Encode([]rune(dir)) {
		if unit >= '0' && unit <= '9' || unit >= 'a' && unit <= 'z' || unit >= 'A' && unit <= 'Z' {
			name = append(name, byte(unit))
		} else {
			name = append(name, '-')
		}
	}
	root := filepath.Join(configDir(program), "projects")
	folders, _ := os.ReadDir(root)
	for _, folder := range folders {
		if folder.Name() == string(name) || len(name) > longestName && strings.HasPrefix(folder.Name(), string(name[:longestName])) {
			paths = append(paths, fspath.List(filepath.Join(root, folder.Name()), transcriptSuffix)...)
		}
	}
	return paths
}

// conversations leaves out those that a program began, as the CLI's own list does.
func conversations(ctx context.Context, program cli.Program, dir string) (found []protocol.AgentConversation, err error) {
	for _, path := range transcripts(program, dir) {
		opening := firstPrompt(path)
		info, err := os.Stat(path)
		if err != nil || !opening.Exists() || strings.HasPrefix(opening.Get("entrypoint").Str, "sdk") || ctx.Err() != nil {
			continue
		}
		found = append(found, protocol.AgentConversation{
			AgentSessionID: strings.TrimSuffix(filepath.Base(path), transcriptSuffix), Title: report.Clip(messageIn(opening).Text), UpdatedAt: info.ModTime().UTC(),
		})
	}
	return found, ctx.Err()
}

func firstPrompt(path string) (prompt gjson.Result) {
	_ = eachEntry(path, func(entry gjson.Result) bool { // one that can't be read is not listed
		if messageIn(entry).FromUser {
			prompt = entry
		}
		return !prompt.Exists()
	})
	return prompt
}

// eachEntry reads a transcript until use returns false. A last line that is still being written is left out.
func eachEntry(path string, use func(gjson.Result) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || !use(gjson.Parse(line)) {
			return err
		}
	}
}

// messageIn returns the zero message for an entry that is not something that the user or the main agent said.
func messageIn(entry gjson.Result) agents.Message {
	kind, text := entry.Get("type").Str, report.Join(entry.Get("message.content"))
	aside := slices.ContainsFunc([]string{"isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage"}, func(mark string) bool { return entry.Get(mark).Bool() })
	ofTheCLI := kind == "user" && (unprompted(entry) || strings.HasPrefix(text, "<command-") || strings.HasPrefix(text, "<local-command-"))
	if kind != "user" && kind != "assistant" || text == "" || aside || ofTheCLI {
		return agents.Message{}
	}
	return agents.Message{FromUser: kind == "user", Text: strings.Clone(text)}
}

// messages follows the last entry back to the first, since a transcript also has the branches that were rewound.
func messages(_ context.Context, program cli.Program, dir, id string) (said []agents.Message, err error) {
	paths := transcripts(program, dir)
	i := slices.IndexFunc(paths, func(path string) bool { return filepath.Base(path) == id+transcriptSuffix })
	if i < 0 {
		return nil, errors.New("it has none of that id")
	}
	type link struct {
		parent  string
		message agents.Message
	}
	links, last := map[string]link{}, ""
	err = eachEntry(paths[i], func(entry gjson.Result) bool {
		if entry.Get("uuid").Str != "" && !entry.Get("isSidechain").Bool() {
			last = strings.Clone(entry.Get("uuid").Str)
			links[last] = link{strings.Clone(report.First(entry, "parentUuid", "logicalParentUuid").Str), messageIn(entry)}
		}
		return true
	})
	for at, found := links[last]; found; at, found = links[last] {
		delete(links, last) // so that a damaged file can't lead in a circle
		if last = at.parent; at.message.Text != "" {
			said = append(said, at.message)
		}
	}
	slices.Reverse(said)
	return said, err
}
