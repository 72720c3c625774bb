package protocol

import "encoding/json"

// Raw is a line of the agent's output: a JSON line verbatim, any other as a string, a blank one as null.
type Raw struct {
	Value json.RawMessage `json:"value"`
}

// StdoutLine is a line of the agent's standard output.
type StdoutLine struct {
	Line string `json:"line"`
}

// StderrLine is a line of the agent's standard error.
type StderrLine struct {
	Line string `json:"line"`
}

// TerminalOutput is what the program of a PTY session wrote.
type TerminalOutput struct {
	Data []byte `json:"data"`
}
