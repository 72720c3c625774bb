package history

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
)

const summaryLead = "The earlier part of this conversation was replaced by this summary. Carry on from it.\n\n"

// A History is one branch of a conversation. Its zero value is kept in memory only. It is for one goroutine.
type History struct {
	Messages []protocol.Message // what the model is sent
	Secrets  redact.Secrets     // kept out of the file

	dir, tree, branch, leaf string

	counted       int // the messages that the provider's last count covers
	countedTokens int64
}

// NewID returns an id for an entry.
func NewID() string { return "msg_" + strings.ToLower(rand.Text()[:16]) }

// New begins a conversation in dir. Nothing is written until something is added.
func New(dir string) *History {
	id := strings.ToLower(rand.Text())
	return &History{dir: dir, tree: id, branch: id}
}

// State returns what [Resume] and [Fork] take.
func (h *History) State() string { return strings.Join([]string{h.tree, h.branch, h.leaf, h.dir}, "/") }

// ID names this branch.
func (h *History) ID() string { return h.branch }

// Leaf names the last entry, after which [Fork] can begin. It is empty if there is none.
func (h *History) Leaf() string { return h.leaf }

func (h *History) path() string { return filepath.Join(h.dir, h.tree+".jsonl") }

// Resume goes on from the end of a branch, which after a crash is later than state says.
func Resume(dir, state string) (*History, error) {
	h, err := parseState(state)
	if err != nil {
		return nil, err
	}
	h.dir = dir // the folder may have been moved
	entries, err := readEntries(h.path())
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if e.Branch == h.branch {
			h.leaf = e.ID
		}
	}
	return h, h.replay(entries, "")
}

// Fork begins a new branch at state, or earlier: after the message or the result of the tool call whose id is from.
// The tree is copied to dir, if it is elsewhere, so that either session can be deleted without the other.
func Fork(dir, state, from string) (*History, error) {
	h, err := parseState(state)
	if err != nil {
		return nil, err
	}
	source := filepath.Join(dir, filepath.Base(h.path()))
	entries, err := readEntries(source)
	// A fork that goes back to one of its parent's turns has them all in its own copy, and the parent may be gone.
	if err != nil || !slices.ContainsFunc(entries, func(e entry) bool { return e.ID == h.leaf }) {
		source = h.path()
		entries, err = readEntries(source)
	}
	if err != nil {
		return nil, err
	}
	if err := h.replay(entries, from); err != nil {
		return nil, err
	}
	if h.dir, h.branch = dir, strings.ToLower(rand.Text()); h.path() != source {
		err = copyFile(source, h.path())
	}
	return h, err
}

func parseState(state string) (*History, error) {
	parts := strings.SplitN(state, "/", 4)
	if len(parts) != 4 || !filepath.IsLocal(parts[0]) {
		return nil, fmt.Errorf("%q is not a conversation of the built-in agent", state)
	}
	return &History{tree: parts[0], branch: parts[1], leaf: parts[2], dir: parts[3]}, nil
}

// replay applies the entries from the root to the leaf, or to from.
func (h *History) replay(entries []entry, from string) error {
	byID := make(map[string]entry, len(entries))
	for _, e := range entries {
		byID[e.ID] = e
	}
	var chain []entry
	for id := h.leaf; id != ""; id = chain[len(chain)-1].Parent {
		e, ok := byID[id]
		if !ok {
			return fmt.Errorf("%s is damaged: the entry %s is missing; start a new session", h.path(), id)
		}
		delete(byID, id) // so that a cycle ends
		chain = append(chain, e)
	}
	for _, e := range slices.Backward(chain) {
		if h.apply(e); from != "" && (e.ID == from || e.Message != nil && e.Message.ToolCallID == from) {
			return nil
		}
	}
	if from != "" {
		return fmt.Errorf("the conversation has no message or tool call %q", from)
	}
	return nil
}

func (h *History) apply(e entry) {
	h.leaf = e.ID
	switch {
	case e.Message != nil:
		if h.Messages = append(h.Messages, *e.Message); e.Tokens > 0 {
			h.counted, h.countedTokens = len(h.Messages), e.Tokens
		}
	case e.Summary != "":
		kept := h.Messages[len(h.Messages)-min(max(e.Keep, 0), len(h.Messages)):]
		h.Messages = append([]protocol.Message{{Role: protocol.RoleUser, Content: protocol.Text(summaryLead + e.Summary)}}, kept...)
		h.counted, h.countedTokens = 0, 0
	}
}

func (h *History) add(e entry) error {
	e.Version, e.ID, e.Parent, e.Branch = version, cmp.Or(e.ID, NewID()), h.leaf, h.branch
	if h.dir != "" {
		if err := appendEntry(h.path(), e, h.Secrets); err != nil {
			return fmt.Errorf("the conversation can't be saved: %w", err)
		}
	}
	h.apply(e)
	return nil
}

// Add appends a message of the user or a tool.
func (h *History) Add(message protocol.Message) error { return h.add(entry{Message: &message}) }

// AddReply appends the assistant's message under the given id. tokens is the size of the context with it, or 0.
func (h *History) AddReply(id string, message protocol.Message, tokens int64) error {
	return h.add(entry{ID: id, Message: &message, Tokens: tokens})
}

// Summarise replaces all but the last keep messages. The file still holds them.
func (h *History) Summarise(summary string, keep int) error {
	return h.add(entry{Summary: summary, Keep: keep})
}

// Answered reports whether the last message is the assistant's.
func (h *History) Answered() bool {
	return len(h.Messages) > 0 && h.Messages[len(h.Messages)-1].Role == protocol.RoleAssistant
}

// Mend answers the calls that a crash or a fork left without a result, which every API would reject.
func (h *History) Mend() error {
	answered := map[string]bool{}
	for _, message := range slices.Backward(h.Messages) {
		if message.Role == protocol.RoleTool {
			answered[message.ToolCallID] = true
			continue
		}
		for _, call := range message.ToolCalls {
			if answered[call.ID] {
				continue
			}
			const lost = "The session was interrupted before this call's result was saved. It may have run in part or in full: check before you repeat it."
			if err := h.Add(protocol.Message{Role: protocol.RoleTool, ToolCallID: call.ID, Content: protocol.Text(lost), IsError: true}); err != nil {
				return err
			}
		}
		break
	}
	return nil
}
