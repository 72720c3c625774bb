package snapshot

import (
	"crypto/sha256"
	"encoding/binary"
	"io/fs"
	"sort"
	"strings"
	"time"
)

// A kind says what an entry is. The values are stored.
type kind byte

const (
	absent kind = iota
	file
	link
	folder
	repository // a folder with a .git of its own
	ignored    // recorded by name, so that a change of rules is not taken for a new or deleted file
	tooLarge
	unreadable
)

func (k kind) hasContent() bool { return k == file || k == link }
func (k kind) isFolder() bool   { return k == folder || k == repository }
func (k kind) unrecorded() bool { return k >= ignored }

func (k kind) reason() string {
	switch k {
	case tooLarge:
		return "is over the limit of 32 MiB"
	case unreadable:
		return "could not be read"
	default:
		return "was ignored before or after"
	}
}

// An object is a run of bytes in a pack.
type object struct {
	offset, size int64
	sum          [sha256.Size]byte
}

// A stamp changes when a file does. One without its times promises nothing.
type stamp struct {
	modified, changed int64
	inode             uint64
}

// Touched returns when a file was last changed, which on Unix nobody can set back.
func Touched(info fs.FileInfo) time.Time { return time.Unix(0, stampOf(info).changed) }

// A record is what is stored of a name in a folder.
type record struct {
	name   string
	kind   kind
	perm   fs.FileMode // or the upper half of the mode, which has the type, if it is ignored
	stamp  stamp
	object object // a file's bytes, a link's target or a folder's records
}

type entry struct {
	record
	children []entry  // sorted by name; nil until a stored folder is loaded
	listing  *listing // of a folder that this process has read, and can watch
}

// child returns an absent entry if there is none of that name.
func (e *entry) child(name string) *entry {
	i, found := sort.Find(len(e.children), func(i int) int { return strings.Compare(name, e.children[i].name) })
	if !found {
		return &entry{}
	}
	return &e.children[i]
}

// bytes returns how much of a pack a loaded entry takes.
func (e *entry) bytes() (size int64) {
	if e.kind.unrecorded() {
		return 0
	}
	for i := range e.children {
		size += e.children[i].bytes()
	}
	return size + e.object.size
}

// recordSize is the length of a stored record up to its name.
const recordSize = 1 + 2 + 5*8 + sha256.Size + 2

func encodeFolder(children []entry) []byte {
	le := binary.LittleEndian
	data := make([]byte, 0, len(children)*(recordSize+16))
	for i := range children {
		c := &children[i]
		data = le.AppendUint16(append(data, byte(c.kind)), uint16(c.perm))
		for _, n := range [...]int64{c.stamp.modified, c.stamp.changed, int64(c.stamp.inode), c.object.offset, c.object.size} {
			data = le.AppendUint64(data, uint64(n))
		}
		data = le.AppendUint16(append(data, c.object.sum[:]...), uint16(len(c.name)))
		data = append(data, c.name...)
	}
	return data
}

func decodeFolder(data []byte) ([]entry, bool) {
	le := binary.LittleEndian
	children := make([]entry, 0, len(data)/(recordSize+8))
	for len(data) >= recordSize {
		end := recordSize + int(le.Uint16(data[recordSize-2:]))
		if end > len(data) {
			break
		}
		number := func(i int) int64 { return int64(le.Uint64(data[3+8*i:])) }
		children = append(children, entry{record: record{
			name: string(data[recordSize:end]), kind: kind(data[0]), perm: fs.FileMode(le.Uint16(data[1:])),
			stamp:  stamp{number(0), number(1), uint64(number(2))},
			object: object{number(3), number(4), [sha256.Size]byte(data[3+8*5:])},
		}})
		data = data[end:]
	}
	return children, len(data) == 0
}
