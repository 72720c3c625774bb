package rpc

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"unicode"

	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/protocol"
)

// A method is declared once. Dispatch and the JSON Schema both read it.
type method struct {
	name           string
	params, result reflect.Type
	call           func(*server, *call) (any, error) // its result may be pending
	free           bool                              // never refused or counted by the rate limit
	brake          bool                              // served even while the client reads nothing
	bulky          bool                              // only reads, and its reply may be large
	order          order
	sessionField   string   // the param that names its lane
	unused         []string // params that its Go type has only for the sake of other methods
}

// pending is the part of a request that goes on after it has taken effect.
type pending func() (any, error)

// An order says what a request waits for before it takes effect.
type order int

const (
	inLane   order = iota // the earlier requests of its session
	onReader              // nothing; it must not block
	alone                 // nothing, and nothing waits for it
	afterAll              // the earlier requests of every session
)

// declare makes a method of a function that needs the server, or the call itself.
func declare[P, R any](name string, serve func(*server, *call, P) (any, error)) method {
	return method{
		name: name, params: reflect.TypeFor[P](), result: reflect.TypeFor[R](), sessionField: "sessionId",
		call: func(s *server, c *call) (any, error) {
			var params P
			if err := decodeParams(c.params, &params); err != nil {
				return nil, err
			}
			return serve(s, c, params)
		},
	}
}

// handle makes a method of one of the service's.
func handle[P, R any](name string, serve func(*service.Service, context.Context, P) (R, error)) method {
	return declare[P, R](name, func(s *server, _ *call, params P) (any, error) { return serve(s.service, s.ctx, params) })
}

// handleLong is handle for a method that lets later requests go ahead once it is admitted.
func handleLong[P, R any](name string, admit func(*service.Service, context.Context, P) (service.Pending[R], error)) method {
	return declare[P, R](name, func(s *server, _ *call, params P) (any, error) {
		rest, err := admit(s.service, s.ctx, params)
		return pending(func() (any, error) { return rest() }), err
	})
}

func (m method) unmetered() method {
	m.free = true
	return m
}

func (m method) asBrake() method {
	m.brake = true
	return m.unmetered()
}

func (m method) withLargeReply() method {
	m.bulky = true
	return m
}

func (m method) ordered(o order) method {
	m.order = o
	return m
}

func (m method) without(params ...string) method {
	m.unused = params
	return m
}

func (m method) inLaneOf(field string) method {
	m.sessionField = field
	return m
}

func decodeParams(raw json.RawMessage, into any) error {
	if len(raw) == 0 || string(raw) == "null" || string(raw) == "[]" {
		return nil
	}
	if raw[0] != '{' {
		return protocol.Errorf(protocol.ErrInvalidParams, "params must be an object, with each param by name")
	}
	err := json.Unmarshal(raw, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return protocol.Errorf(protocol.ErrInvalidParams, "%s: it must be %s, not %.40s", wirePath(wrong.Field), wireType(wrong.Type), wrong.Value)
	}
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return protocol.Errorf(protocol.ErrInvalidParams, "data: it must be base64 (%v)", err)
	}
	if err != nil {
		return protocol.Errorf(protocol.ErrInvalidParams, "params: %v", err)
	}
	return nil
}

// wirePath drops the names of embedded Go structs from the path of a field.
func wirePath(field string) string {
	for {
		first, rest, nested := strings.Cut(field, ".")
		if !nested || !unicode.IsUpper(rune(first[0])) {
			return field
		}
		field = rest
	}
}

func wireType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "an array"
	case reflect.Map, reflect.Struct:
		return "an object"
	default:
		return "a whole number"
	}
}
