// Package toolset offers an agent the user's own commands as tools, and runs them when it calls.
package toolset

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/text/textfile"
	"github.com/harnessd/harness/protocol"
)

const largestFile = 1 << 20

// A Tool is a program that gets a call's arguments as JSON on its stdin.
type Tool struct {
	protocol.ClientTool
	Command []string `json:"command"`
}

// Read returns the tools that a file lists. Their programs are found now, so a session in another folder can't supply its own.
func Read(path string, from scope.Scope) (tools []Tool, err error) {
	text, _, err := textfile.Read(path, largestFile)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, new(any)); err != nil {
		return nil, fmt.Errorf("%s can't be read as JSON: %w", path, err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&tools); err != nil {
		return nil, fmt.Errorf("%s must be a list of tools, each with a name, a command as a list of words, "+
			"and perhaps a description, an inputSchema and readOnly: %w", path, err)
	}
	for _, tool := range tools {
		if len(tool.Command) == 0 {
			return nil, fmt.Errorf(`%s: the tool %q has no command; give it one such as ["python3", "tool.py"]`, path, tool.Name)
		}
		if tool.Command[0], err = proc.LookPathFrom(from.Dir, tool.Command[0], from.Env); err != nil {
			return nil, fmt.Errorf("%s: the tool %q can't be run: %w", path, tool.Name, err)
		}
	}
	return tools, nil
}
