// Package journal keeps append-only files of JSON lines. A line counts only once
// its newline is written, so a crash or a full disk leaves whole lines and no others.
package journal

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
)

const blockSize = 32 << 10

// A Writer appends to a journal. A journal has one writer at a time.
type Writer struct {
	file *os.File
	size int64
}

// Open opens or creates the journal at path, and cuts off a torn last line.
func Open(path string) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	size, err := wholeSize(file)
	if err == nil {
		err = file.Truncate(size)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Writer{file: file, size: size}, nil
}

// Append adds lines, each ended by a newline, and returns where they begin. It adds all or none.
func (w *Writer) Append(lines []byte) (offset int64, err error) {
	if _, err := w.file.WriteAt(lines, w.size); err != nil {
		return 0, errors.Join(err, w.file.Truncate(w.size))
	}
	offset = w.size
	w.size += int64(len(lines))
	return offset, nil
}

// Close closes the file.
func (w *Writer) Close() error { return w.file.Close() }

// Lines yields each whole line from offset on, without its newline, in a buffer
// that the next line reuses. A journal that doesn't exist is empty.
func Lines(path string, offset int64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				yield(nil, err)
			}
			return
		}
		defer file.Close()
		reader := bufio.NewReaderSize(io.NewSectionReader(file, offset, 1<<62), bufferFor(file, offset))
		var line []byte
		for {
			part, err := reader.ReadSlice('\n')
			line = append(line, part...)
			switch {
			case errors.Is(err, bufio.ErrBufferFull):
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(nil, err)
				return
			case !yield(line[:len(line)-1], nil):
				return
			default:
				line = line[:0]
			}
		}
	}
}

// bufferFor spares a short journal a whole block. It is never tiny, since the file may grow while it is read.
func bufferFor(file *os.File, offset int64) int {
	end, _ := file.Seek(0, io.SeekEnd) // if it fails, so does the read
	return int(min(max(end-offset, 4<<10), blockSize))
}

// wholeSize returns the size of file without a torn last line.
func wholeSize(file *os.File) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	return lineStart(file, info.Size())
}

// lineStart returns the offset just after the last newline before offset.
func lineStart(file *os.File, offset int64) (int64, error) {
	block := make([]byte, min(offset, blockSize))
	for offset > 0 {
		part := block[:min(offset, blockSize)]
		offset -= int64(len(part))
		if _, err := file.ReadAt(part, offset); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(part, '\n'); i >= 0 {
			return offset + int64(i) + 1, nil
		}
	}
	return 0, nil
}
