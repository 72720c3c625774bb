package web

import (
	"encoding/json"
	"net/http"
	"path"
	"time"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

// A piece is the name of a colour, which may be empty, and the text that has it. The page makes the elements, so no markup travels.
type piece [2]string

func serveHighlight(w http.ResponseWriter, r *http.Request) {
	const longest = 1 << 20
	var request struct {
		Path  string   `json:"path"`
		Texts []string `json:"texts"`
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, longest)).Decode(&request); err != nil {
		http.Error(w, "Send at most 1 MiB of JSON, with a path and texts.", http.StatusBadRequest)
		return
	}
	coloured := [][]piece{}
	if lexer := lexers.Match(path.Base(request.Path)); lexer != nil {
		deadline := time.Now().Add(2 * time.Second) // some lexers take minutes over minified code
		for _, text := range request.Texts {
			coloured = append(coloured, highlight(lexer, text, deadline))
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(coloured)
}

// highlight returns as much of text as it has coloured by the deadline.
func highlight(lexer chroma.Lexer, text string, deadline time.Time) []piece {
	pieces := []piece{}
	next, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, text)
	if err != nil {
		return pieces
	}
	for token := next(); token != chroma.EOF && time.Now().Before(deadline); token = next() {
		pieces = append(pieces, piece{colourOf(token.Type), token.Value})
	}
	return pieces
}

func colourOf(kind chroma.TokenType) string {
	switch {
	case kind.InCategory(chroma.Comment):
		return "comment"
	case kind.InCategory(chroma.Keyword), kind == chroma.NameTag, kind == chroma.GenericHeading, kind == chroma.GenericSubheading:
		return "keyword"
	case kind.InSubCategory(chroma.LiteralString):
		return "string"
	case kind.InSubCategory(chroma.LiteralNumber):
		return "number"
	case kind == chroma.NameFunction, kind == chroma.NameClass, kind == chroma.NameBuiltin:
		return "name"
	}
	return ""
}
