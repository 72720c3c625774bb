// Package mention turns the files that a user names, as @path or with --image, into attachments.
package mention

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

const largestImage = 16 << 20

var (
	whole = regexp.MustCompile(`(?:^|[\s(])@(?:"([^"\n]+)"|(\S+))`)
	begun = regexp.MustCompile(`(?:^|[\s(])(@(?:"([^"\n]*)|([^\s"]*)))$`)
)

// Attachments returns one for each file or folder that text mentions. A word such as @Override, which names none, stays a word.
func Attachments(text, dir, userHome string) (attachments []protocol.Attachment) {
	for _, groups := range whole.FindAllStringSubmatch(text, -1) {
		for _, path := range []string{groups[1] + groups[2], strings.TrimRight(groups[2], `.,;:!?)'"`)} {
			if rest, ok := strings.CutPrefix(path, "~/"); ok {
				path = filepath.Join(userHome, rest)
			}
			if path == "" || !exists(dir, path) {
				continue
			}
			if !slices.ContainsFunc(attachments, func(a protocol.Attachment) bool { return a.Path == path }) {
				attachments = append(attachments, protocol.Attachment{Type: protocol.AttachFile, Path: path})
			}
			break
		}
	}
	return attachments
}

func exists(dir, path string) bool {
	_, err := os.Stat(fspath.Resolve(dir, path))
	return err == nil
}

// Begun returns the mention in which text ends, as it is written and as a path so far. Both are empty if there is none.
func Begun(text string) (written, path string) {
	groups := begun.FindStringSubmatch(text)
	if groups == nil {
		return "", ""
	}
	return groups[1], groups[2] + groups[3]
}

// Of returns the way to mention a path.
func Of(path string) string {
	if strings.Contains(path, " ") {
		return `@"` + path + `"`
	}
	return "@" + path
}

// Dropped returns the image whose path a terminal pastes when it is dropped on the window, or "" for any other text.
func Dropped(pasted string) string {
	path := strings.ReplaceAll(strings.Trim(strings.TrimSpace(pasted), `'"`), `\ `, " ")
	if !filepath.IsAbs(path) {
		return ""
	}
	if _, err := Image(path); err != nil {
		return ""
	}
	return path
}

// Image reads a picture that models can be shown.
func Image(path string) (protocol.Attachment, error) {
	info, err := os.Stat(path)
	if err != nil {
		return protocol.Attachment{}, err
	}
	if !info.Mode().IsRegular() || info.Size() > largestImage {
		return protocol.Attachment{}, fmt.Errorf("%s is not a file of at most %d MiB", path, largestImage>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return protocol.Attachment{}, err
	}
	kind := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return protocol.Attachment{}, fmt.Errorf("%s is not a PNG, JPEG, GIF or WebP image; to attach another file, write @PATH in the prompt", path)
	}
	return protocol.Attachment{Type: protocol.AttachImage, Path: path, MIMEType: kind, Data: data}, nil
}
