package snapshot

import (
	"bufio"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A pack is a header and then objects, only ever appended. Nothing refers to
// what a crash leaves at its end, and each object is checked when it is read.
// Its name starts with the time at which it was begun.
const (
	packHeader = "harness snapshots 1\n"
	packSuffix = ".pack"
)

// An id is a pack's name and the place of the root folder's object in it.
func formatID(pack string, root object) string {
	return fmt.Sprintf("%s.%d.%d.%x", pack, root.offset, root.size, root.sum)
}

func parseID(id string) (pack string, root object, ok bool) {
	parts := strings.Split(id, ".")
	if len(parts) != 4 || strings.ContainsAny(id, `/\`) {
		return "", root, false
	}
	root.offset, _ = strconv.ParseInt(parts[1], 10, 64)
	root.size, _ = strconv.ParseInt(parts[2], 10, 64)
	sum, _ := hex.DecodeString(parts[3])
	copy(root.sum[:], sum)
	return parts[0], root, formatID(parts[0], root) == id
}

type packReader struct {
	name string
	file *os.File
	size int64
}

// open returns a snapshot's pack, and its root with no children loaded.
func (s *Store) open(id string) (*packReader, *entry, error) {
	name, root, ok := parseID(id)
	if !ok {
		return nil, nil, fmt.Errorf("%w: %q is not the id of one", ErrGone, id)
	}
	opened, err := os.Open(filepath.Join(s.dir, name+packSuffix))
	if err != nil {
		return nil, nil, fmt.Errorf("%w (they are kept for %d days, and the oldest go when all take more than %d GiB): %v",
			ErrGone, Retention/(24*time.Hour), Cap>>30, err) //nolint:errorlint // not a missing file of the user's
	}
	pack := &packReader{name: name, file: opened}
	header := make([]byte, len(packHeader))
	if _, err := opened.ReadAt(header, 0); err != nil || string(header) != packHeader {
		pack.close()
		return nil, nil, fmt.Errorf("%w: %s is damaged, or from a later version", ErrGone, opened.Name())
	}
	pack.size, _ = opened.Seek(0, io.SeekEnd)
	return pack, &entry{record: record{kind: folder, object: root}}, nil
}

func (p *packReader) close() { _ = p.file.Close() }

// packSlack is how much a pack may hold beyond twice its latest snapshot.
const packSlack = 64 << 20

// canGrow is false for a pack that is old or is mostly history, since only a whole pack can be reclaimed.
func (p *packReader) canGrow(latest *entry, slack int64) bool {
	begun, _, _ := strings.Cut(p.name, "-")
	seconds, _ := strconv.ParseInt(begun, 10, 64)
	hasRoom := p.size <= slack || p.size <= 2*latest.bytes()+slack
	return time.Since(time.Unix(seconds, 0)) < Retention && p.holds(latest.object) && hasRoom
}

func (p *packReader) holds(o object) bool {
	return o.offset >= 0 && o.size >= 0 && o.size <= p.size-o.offset
}

func (p *packReader) read(o object) ([]byte, error) {
	if p.holds(o) {
		data := make([]byte, o.size)
		if _, err := p.file.ReadAt(data, o.offset); err != nil {
			return nil, err
		}
		if sha256.Sum256(data) == o.sum {
			return data, nil
		}
	}
	return nil, p.damaged()
}

// damaged also sees to it that the next snapshot does not build on this pack.
func (p *packReader) damaged() error {
	_ = os.Remove(filepath.Join(filepath.Dir(p.file.Name()), "head"))
	return fmt.Errorf("%w: %s is damaged", ErrGone, p.file.Name())
}

func (p *packReader) load(e *entry) error {
	if !e.kind.isFolder() || e.children != nil {
		return nil
	}
	data, err := p.read(e.object)
	if err != nil {
		return err
	}
	var whole bool
	if e.children, whole = decodeFolder(data); !whole {
		return p.damaged()
	}
	return nil
}

func (p *packReader) loadAll(e *entry) error {
	err := p.load(e)
	for i := 0; err == nil && i < len(e.children); i++ {
		err = p.loadAll(&e.children[i])
	}
	return err
}

// A packWriter appends for many goroutines, while its store is locked.
type packWriter struct {
	name  string
	file  *os.File
	start int64

	mu     sync.Mutex
	buffer *bufio.Writer // keeps the first error for finish
	end    int64
}

// appendTo opens the named pack, or begins one if name is empty. Its buffer suits the number of files that are to be stored.
func appendTo(dir, name string, files int) (*packWriter, error) {
	if name == "" {
		name = fmt.Sprintf("%d-%s", time.Now().Unix(), rand.Text()[:8])
	}
	opened, err := os.OpenFile(filepath.Join(dir, name+packSuffix), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	end, err := opened.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	p := &packWriter{name: name, file: opened, start: end, end: end, buffer: bufio.NewWriterSize(opened, min(1+files, 16)*(2<<10))}
	if end == 0 {
		p.put([]byte(packHeader), object{})
	}
	return p, nil
}

// put stores data, unless that is what previous already holds.
func (p *packWriter) put(data []byte, previous object) object {
	sum := sha256.Sum256(data)
	if sum == previous.sum {
		return previous
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	stored := object{offset: p.end, size: int64(len(data)), sum: sum}
	p.end += stored.size
	_, _ = p.buffer.Write(data)
	return stored
}

// finish closes the pack. After an error, its own or the caller's, it gives the space back.
func (p *packWriter) finish(err error) error {
	if err == nil {
		err = p.buffer.Flush()
	}
	if err != nil {
		_, _ = p.file.Truncate(p.start), p.file.Close()
		if p.start == 0 {
			_ = os.Remove(p.file.Name())
		}
		return err
	}
	// Retention counts from the last snapshot, even one that added nothing.
	return errors.Join(p.file.Close(), os.Chtimes(p.file.Name(), time.Time{}, time.Now()))
}
