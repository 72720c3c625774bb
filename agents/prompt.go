package agents

import "encoding/json"

// A Prompt is what the user says in a turn. Selections and files are already part
// of Text. There are Images only for an agent whose capabilities allow them.
type Prompt struct {
	Text   string
	Images []Image
	// OutputSchema is the JSON Schema of the answer, or nil. Text already asks for that, and the session
	// checks the answer, so this is only for an agent that can also hold its model to a schema.
	OutputSchema json.RawMessage
}

// An Image is a picture attached to a prompt.
type Image struct {
	MIMEType string
	Data     []byte
}
