package agents

// A Prompt is what the user says in a turn. Selections and files are already part
// of Text. There are Images only for an agent whose capabilities allow them.
type Prompt struct {
	Text   string
	Images []Image
}

// An Image is a picture attached to a prompt.
type Image struct {
	MIMEType string
	Data     []byte
}
