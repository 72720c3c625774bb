package sessions

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/internal/text/schemas"
	"github.com/harnessd/harness/protocol"
)

const (
	// maxInlineFile is the largest text file that goes into a prompt. The agent is left to read a larger one.
	maxInlineFile = 256 << 10
	maxImageFile  = 16 << 20

	maxAttachments = 256
	maxPrompt      = 64 << 20 // with all that is attached
)

// A userInput is what the user sent, and the prompt that it makes.
type userInput struct {
	text        string
	attachments []protocol.Attachment
	prompt      agents.Prompt
	agent       agents.Agent // whom a queued message is for
	unprompted  bool         // there is no input, as the agent began the turn by itself
	repeated    bool         // the client has been sent it as a user_message already
	step        *waitingStep // set if a queued message came as a step
	traceparent string
	env         *[]string // of the client that queued it

	schema *schemas.Resolved     // that the answer must fit, if any
	spent  protocol.UsageUpdated // by the step's earlier turns
}

func (in userInput) returned() protocol.MessageReturned { return protocol.MessageReturned(in.event()) }

func (in userInput) event() protocol.UserMessage {
	return protocol.UserMessage{Text: in.text, Attachments: append([]protocol.Attachment{}, in.attachments...)}
}

func (s *Session) input(agent agents.Description, text string, attachments []protocol.Attachment) (userInput, error) {
	in := userInput{text: text, attachments: attachments}
	if len(attachments) > maxAttachments {
		return in, invalid("attachments: there are %d, and the limit is %d: name the files in the prompt instead", len(attachments), maxAttachments)
	}
	parts, size := []string{text}, len(text)
	for i, attachment := range attachments {
		part, image, err := s.readAttachment(attachment, agent.Capabilities.Images)
		if err != nil {
			return in, invalid("attachments[%d]: %v", i, err)
		}
		if size += len(part) + len(protocol.OrZero(image).Data); size > maxPrompt {
			return in, invalid("attachments[%d]: it takes the prompt over %d MiB, which is the limit: send fewer at a time", i, maxPrompt>>20)
		}
		if image == nil {
			parts = append(parts, part)
			continue
		}
		if !agent.Capabilities.Images {
			return in, invalid("attachments[%d]: %s takes no images; save it and attach it as a file", i, agent.Name)
		}
		in.prompt.Images = append(in.prompt.Images, *image)
	}
	in.prompt.Text = strings.Join(parts, "\n\n")
	return in, nil
}

func (s *Session) readAttachment(a protocol.Attachment, takesImages bool) (string, *agents.Image, error) {
	switch a.Type {
	case protocol.AttachText:
		label := "Attached text"
		if a.Path != "" {
			label = "From " + a.Path
		}
		if len(a.Range) > 0 && string(a.Range) != "null" {
			label += ", range " + string(a.Range)
		}
		return fenced(label, a.Text), nil, nil
	case protocol.AttachImage:
		if len(a.Data) == 0 || !strings.HasPrefix(a.MIMEType, "image/") {
			return "", nil, fmt.Errorf("an image needs data in base64 and a mimeType such as image/png, not %q", a.MIMEType)
		}
		return "", &agents.Image{MIMEType: a.MIMEType, Data: a.Data}, nil
	case protocol.AttachFile:
		path := a.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.Dir(), path)
		}
		return readAttachedFile(path, cmp.Or(a.Path, path), takesImages)
	default:
		return "", nil, fmt.Errorf("type %q is none of text, image and file", a.Type)
	}
}

func readAttachedFile(path, name string, takesImages bool) (string, *agents.Image, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", nil, err
	}
	mention := "Attached, for you to read: " + path
	if !info.Mode().IsRegular() || info.Size() > maxImageFile {
		return mention, nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", nil, err
	}
	switch kind := http.DetectContentType(data); {
	case takesImages && strings.Contains("image/png image/jpeg image/gif image/webp", kind):
		return "", &agents.Image{MIMEType: kind, Data: data}, nil
	case len(data) > maxInlineFile || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return mention, nil, nil
	default:
		return fenced("The file "+name, string(data)), nil, nil
	}
}

func fenced(label, text string) string { return label + ":\n" + quote.Fence(text) }
