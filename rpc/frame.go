package rpc

import (
	"bytes"
	"encoding/json"

	"github.com/harnessd/harness/protocol"
)

// The limits on what a client sends.
const (
	maxLine    = 32 << 20
	maxNesting = 1000
	maxBatch   = 1000
	maxValues  = 500_000 // decoded, a value takes up to a hundred times its bytes
)

// A request is one member of a line, as the client wrote it.
type request struct {
	id      json.RawMessage // nil for a notification
	method  string
	params  json.RawMessage
	refusal *protocol.Error // if set, the request gets this and is not served
}

// parseLine returns the requests of a line. A line that is bad as a whole is one refused request.
func parseLine(line []byte) (requests []request, batch bool) {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if len(line) == 0 {
		return nil, false
	}
	depth, members, count := measure(line)
	switch {
	case depth > maxNesting:
		return badLine(protocol.ErrInvalidRequest, "the JSON nests more than %d deep, which is the limit", maxNesting), false
	case count > maxValues:
		return badLine(protocol.ErrInvalidRequest, "the line holds more than %d values, which is the limit", maxValues), false
	case line[0] != '[':
		return []request{parseRequest(line)}, false
	case members > maxBatch:
		return badLine(protocol.ErrInvalidRequest, "a batch holds at most %d requests: send it in parts", maxBatch), false
	}
	var values []json.RawMessage
	if err := json.Unmarshal(line, &values); err != nil {
		return []request{notJSON(err)}, false
	}
	if len(values) == 0 {
		return badLine(protocol.ErrInvalidRequest, "a batch needs at least one request"), false
	}
	for _, value := range values {
		requests = append(requests, parseRequest(value))
	}
	return requests, true
}

func badLine(code protocol.ErrorCode, format string, args ...any) []request {
	return []request{{id: json.RawMessage("null"), refusal: protocol.Errorf(code, format, args...)}}
}

func notJSON(err error) request {
	return badLine(protocol.ErrParse, "the line is not JSON (%v): send one JSON value a line", err)[0]
}

// measure returns how deep a line nests, how many members its outermost
// value has, and about how many values it holds in all, without decoding it.
func measure(line []byte) (deepest, members, values int) {
	depth, inString := 0, false
	members = 1
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[' || c == '{':
			depth++
			values++
			deepest = max(deepest, depth)
		case c == ']' || c == '}':
			depth--
		case c == ',' && depth == 1:
			members++
			values++
		case c == ',':
			values++
		}
	}
	return deepest, members, values
}

func parseRequest(value []byte) request {
	// A map, since a struct would also take "ID" and "Method", which are unknown fields.
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(value, &fields); err != nil && !json.Valid(value) {
		return notJSON(err)
	}
	r := request{id: fields["id"], params: fields["params"]}
	var problem string
	switch version, hasVersion := fields["jsonrpc"]; {
	case fields == nil:
		problem = `a request is an object, such as {"jsonrpc":"2.0","id":1,"method":"ping"}`
	case r.id != nil && bytes.ContainsAny(r.id[:1], "{[tf"):
		r.id, problem = nil, "id must be a string or a number"
	case hasVersion && string(version) != `"2.0"`:
		problem = `jsonrpc must be "2.0"`
	case json.Unmarshal(fields["method"], &r.method) != nil || r.method == "":
		problem = "method must be a string, such as ping"
	default:
		return r
	}
	refused := badLine(protocol.ErrInvalidRequest, "%s", problem)[0]
	if r.id != nil {
		refused.id = r.id
	}
	return refused
}
