// Package textfile reads text as people really save it, and writes it back the same way.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/harnessd/harness/internal/text/fspath"
)

// ErrTooLarge is wrapped by the error for a file that is over its limit.
var ErrTooLarge = errors.New("file too large")

// An Encoding is the way in which a file stores its text. The zero value is plain UTF-8.
type Encoding struct {
	utf16 encoding.Encoding // nil for UTF-8
	bom   string
}

// Read returns the text of the file at path in UTF-8, as [Decode] does.
// A file of more than limit bytes is refused unread. Errors name the file.
func Read(path string, limit int64) ([]byte, Encoding, error) {
	data, err := readAtMost(path, limit)
	if err != nil {
		return nil, Encoding{}, err
	}
	text, encoding, err := Decode(data)
	if err != nil {
		return nil, Encoding{}, fmt.Errorf("%s: %w", path, err)
	}
	return text, encoding, nil
}

// ReadLF is [Read] for a file that is never written back: its lines end in LF, however they were saved.
func ReadLF(path string, limit int64) (string, error) {
	text, _, err := Read(path, limit)
	ending := "\r\n"
	if !bytes.Contains(text, []byte("\n")) {
		ending = "\r"
	}
	return strings.ReplaceAll(string(text), ending, "\n"), err
}

func readAtMost(path string, limit int64) ([]byte, error) {
	// Opening a named pipe would wait for ever, so look first.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() && fspath.IsStandIn(path) {
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file: put a text file in its place", path)
	}
	var data bytes.Buffer
	if info.Size() <= limit {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		data.Grow(int(info.Size()) + bytes.MinRead)
		if _, err := data.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
			return nil, err
		}
	}
	if max(info.Size(), int64(data.Len())) > limit {
		return nil, fmt.Errorf("%s: %w: the limit is %s, so shorten or split it", path, ErrTooLarge, size(limit))
	}
	return data.Bytes(), nil
}

func size(n int64) string {
	if n >= 1<<20 && n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}

// Decode returns data as UTF-8 without a byte order mark, and the encoding that
// turns it back into exactly data. Line endings are left alone, and so are
// bytes that are not valid in a UTF-8 file. The text may share memory with data.
func Decode(data []byte) ([]byte, Encoding, error) {
	if bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")) {
		return nil, Encoding{}, errors.New("UTF-32 is not supported: save the file as UTF-8")
	}
	e := detect(data)
	text := data[len(e.bom):]
	if e.utf16 == nil {
		return text, e, nil
	}
	// The decoder puts U+FFFD in place of what is not valid, which would be written back in its place.
	text, err := e.utf16.NewDecoder().Bytes(text)
	if err != nil || !bytes.Equal(e.Encode(text), data) {
		valid, _, _ := bytes.Cut(text, []byte("\ufffd"))
		return nil, e, fmt.Errorf("line %d is not valid UTF-16: save the file as UTF-8", bytes.Count(valid, []byte("\n"))+1)
	}
	return text, e, nil
}

func detect(data []byte) Encoding {
	little := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	big := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	for _, marked := range []Encoding{{nil, "\xef\xbb\xbf"}, {little, "\xff\xfe"}, {big, "\xfe\xff"}} {
		if bytes.HasPrefix(data, []byte(marked.bom)) {
			return marked
		}
	}
	// Without a mark, UTF-16 shows in the zero half of its ASCII characters.
	const sample = 4096
	var zeros [2]int
	head := data[:min(len(data), sample)]
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	// In a short file, a stray zero or two would be that share.
	switch enough := max(len(head)/32, min(len(head)/4, 4)); {
	case len(data)%2 != 0:
		return Encoding{}
	case zeros[1] > enough && zeros[1] > 2*zeros[0]:
		return Encoding{utf16: little}
	case zeros[0] > enough && zeros[0] > 2*zeros[1]:
		return Encoding{utf16: big}
	}
	return Encoding{}
}

// Encode returns UTF-8 text as a file in this encoding holds it.
func (e Encoding) Encode(text []byte) []byte {
	if e.utf16 != nil {
		text, _ = e.utf16.NewEncoder().Bytes(text) // it can't fail: what is not UTF-8 becomes U+FFFD
	}
	return append([]byte(e.bom), text...)
}
