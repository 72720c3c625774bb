package snapshot

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/harnessd/harness/internal/git"
)

// Patch returns all of d.Files as a patch that git apply takes, binary files included.
func (d *Diff) Patch() (string, error) {
	var out strings.Builder
	err := d.withPacks(func(p packs) error {
		for _, f := range d.Files {
			before, after, err := p.contents(f)
			if err != nil {
				return err
			}
			body := writeHunks
			if !isText(before) || !isText(after) || max(len(before), len(after)) > maxShownFile {
				body = writeBinary
			}
			writeFile(&out, f, before, after, body)
		}
		return nil
	})
	return out.String(), err
}

// Unified is [Diff.Patch] for reading: it only names a file that is binary or too large to show.
func (d *Diff) Unified() (string, error) {
	var out strings.Builder
	err := d.eachShown(func(f File, before, after []byte, omitted string) {
		body := writeHunks
		if omitted != "" {
			body = func(out *strings.Builder, f File, _, _ []byte) {
				fmt.Fprintf(out, "Binary files %s and %s differ\n", label("a/", f.Path, f.Old), label("b/", f.Path, f.New))
			}
		}
		writeFile(&out, f, before, after, body)
	})
	return out.String(), err
}

func writeFile(out *strings.Builder, f File, before, after []byte, body func(*strings.Builder, File, []byte, []byte)) {
	oldMode, newMode := f.Old.gitMode(), f.New.gitMode()
	sameContent := f.Old.object.sum == f.New.object.sum
	if f.Old.Exists() && f.New.Exists() && f.Old.kind != f.New.kind { // git has no way to say that in one
		writeFile(out, File{Path: f.Path, Old: f.Old}, before, nil, body)
		writeFile(out, File{Path: f.Path, New: f.New}, nil, after, body)
		return
	}
	if sameContent && oldMode == newMode {
		return
	}
	fmt.Fprintf(out, "diff --git %s %s\n", gitQuoted("a/"+f.Path), gitQuoted("b/"+f.Path))
	switch {
	case !f.Old.Exists():
		fmt.Fprintf(out, "new file mode %s\n", newMode)
	case !f.New.Exists():
		fmt.Fprintf(out, "deleted file mode %s\n", oldMode)
	case oldMode != newMode:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", oldMode, newMode)
	}
	if !sameContent && f.Old.object.size+f.New.object.size > 0 {
		body(out, f, before, after)
	}
}

func (v Version) gitMode() string {
	switch {
	case v.kind == link:
		return "120000"
	case v.perm&0o100 != 0:
		return "100755"
	default:
		return "100644"
	}
}

func label(side, path string, v Version) string {
	if !v.Exists() {
		return "/dev/null"
	}
	return gitQuoted(side + path)
}

// gitQuoted writes a path as git does, with C's escapes if it has anything unusual.
func gitQuoted(path string) string {
	if isText([]byte(path)) && !strings.ContainsFunc(path, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == 0x7f }) {
		return path
	}
	quoted := []byte{'"'}
	for _, b := range []byte(path) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}

func writeHunks(out *strings.Builder, f File, before, after []byte) {
	from, to := label("a/", f.Path, f.Old), label("b/", f.Path, f.New)
	if strings.Contains(f.Path, " ") { // a tab shows where such a name ends
		from, to = from+"\t", to+"\t"
	}
	out.WriteString(udiff.Unified(from, to, string(before), string(after)))
}

func writeBinary(out *strings.Builder, f File, before, after []byte) {
	fmt.Fprintf(out, "index %s..%s\nGIT binary patch\nliteral %d\n", blobID(f.Old, before), blobID(f.New, after), len(after))
	var deflated bytes.Buffer
	deflater, _ := zlib.NewWriterLevel(&deflated, zlib.BestSpeed)
	_, _ = deflater.Write(after)
	_ = deflater.Close()
	// Git's base 85: a letter for the line's length, then five digits for every four bytes.
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	const digits = "0123456789" + letters + "!#$%&()*+-;<=>?@^_`{|}~"
	for line := range slices.Chunk(deflated.Bytes(), len(letters)) {
		out.WriteByte(letters[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			copy(padded[:], group)
			for n, unit := binary.BigEndian.Uint32(padded[:]), uint32(85*85*85*85); unit > 0; unit /= 85 {
				out.WriteByte(digits[n/unit%85])
			}
		}
		out.WriteByte('\n')
	}
	out.WriteByte('\n')
}

func blobID(v Version, content []byte) string {
	if !v.Exists() {
		return strings.Repeat("0", 40)
	}
	return git.BlobID(content, false)
}
