package rpc

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/harnessd/harness/internal/store/journal"
	"github.com/harnessd/harness/protocol"
)

// replies serves input to its end, and returns the lines that are not events.
func replies(t require.TestingT, options Options, input string) []string {
	var out strings.Builder
	require.NoError(t, Serve(context.Background(), strings.NewReader(input), &out, options))
	var found []string
	for line := range strings.Lines(out.String()) {
		require.True(t, json.Valid([]byte(line)), line)
		if gjson.Get(line, "method").Str == "" {
			found = append(found, line)
		}
	}
	return found
}

func inProcess(t *testing.T) Options {
	t.Setenv("HARNESS_HOME", t.TempDir())
	return Options{Dir: t.TempDir(), Agents: puppets()}
}

const ping = `{"jsonrpc":"2.0","id":7,"method":"ping"}`

func TestFormsOfARequest(t *testing.T) {
	options := inProcess(t)
	for name, input := range map[string]string{
		"no newline":   ping,
		"CRLF and BOM": "\ufeff" + ping + "\r\n",
		"blank lines":  "\n  \r\n" + ping + "\n\n",
		"null params":  `{"jsonrpc":"2.0","id":7,"method":"ping","params":null,"ID":8}`,
		"notification": `{"jsonrpc":"2.0","method":"ping"}` + "\n" + `[{"jsonrpc":"2.0","method":"x"}]` + "\n" + ping,
	} {
		got := replies(t, options, input)
		require.Len(t, got, 1, name)
		require.Equal(t, `[7,true]`, gjson.Get(got[0], "[id,result.ok]").Raw, name)
	}
}

func TestAParamThatNothingActsOnIsNamed(t *testing.T) {
	options := inProcess(t)
	for request, want := range map[string]string{
		`"session/open","params":{"agent":"puppet","permission_mode":"plan","PermissionMode":"ask","env":{"ANY":"name"}}`:                 `["permission_mode"]`,
		`"session/open","params":{"agent":"puppet","mcpServers":[],"tools":null,"addDirs":[]}`:                                            ``,
		`"step","params":{"agent":"puppet","prompt":"hi","max_output_tokens":5,"attachments":[{"type":"text","range":{"a":1},"txt":""}]}`: `["max_output_tokens","attachments[0].txt"]`,
		`"ping","params":{"sessionId":"x"}`: `["sessionId"]`,
	} {
		got := replies(t, options, `{"jsonrpc":"2.0","id":7,"method":`+request+`}`)
		require.True(t, gjson.Get(got[0], "result").IsObject(), got[0])
		require.Equal(t, want, gjson.Get(got[0], "result.ignoredParams").Raw)
	}
}

func TestBadLinesAreRefusedAndTheNextIsServed(t *testing.T) {
	options := inProcess(t)
	nested := func(n int) string {
		return `{"jsonrpc":"2.0","id":1,"method":"x","params":` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + "}"
	}
	for input, want := range map[string]string{
		`{"id":`:                       `null -32700 not JSON`,
		ping + ping:                    `null -32700 one JSON value a line`,
		`"text"`:                       `null -32600 an object`,
		`[]`:                           `null -32600 at least one`,
		`{"id":{},"method":"ping"}`:    `null -32600 id must be`,
		`{"jsonrpc":"1.0","id":1}`:     `1 -32600 "2.0"`,
		`{"jsonrpc":"2.0","id":"x"}`:   `"x" -32600 method`,
		nested(maxNesting):             `1 -32601 ping lists`,
		nested(maxNesting + 1):         `null -32600 1000 deep`,
		strings.Repeat("x", maxLine+1): `null -32600 32 MiB`,
		"[" + strings.Repeat(ping+",", maxBatch) + ping + "]":                `null -32600 at most 1000`,
		`{"id":1,"method":"step","params":["a"]}`:                            `1 -32602 an object`,
		`{"id":1,"method":"step","params":{"agent":1}}`:                      `1 -32602 agent: it must be a string`,
		`{"id":1,"method":"step","params":{"prompt":"a","agent":"nobody"}}`:  `1 -32602 puppet, plain`,
		`{"id":1,"method":"step","params":{"prompt":" "}}`:                   `1 -32602 prompt: it is empty`,
		`{"id":1,"method":"step","params":{"timeoutSeconds":-1}}`:            `1 -32602 timeoutSeconds`,
		`{"id":1,"method":"step","params":{"prompt":"a","events":["loud"]}}`: `1 -32602 events: "loud"`,
		`{"id":1,"method":"stop","params":{"sessionId":"../x"}}`:             `1 -32002 session/list`,
	} {
		got := replies(t, options, input+"\n"+ping)
		require.Len(t, got, 2, want)
		if gjson.Get(got[0], "id").Int() == 7 {
			got[0], got[1] = got[1], got[0]
		}
		parts := strings.SplitN(want, " ", 3)
		require.Equal(t, "["+parts[0]+","+parts[1]+"]", gjson.Get(got[0], "[id,error.code]").Raw, want)
		require.Contains(t, gjson.Get(got[0], "error.message").Str, parts[2])
		require.True(t, gjson.Get(got[1], "result.ok").Bool(), want)
	}
}

func TestIDsComeBackExactly(t *testing.T) {
	options := inProcess(t)
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.StringMatching(`null|-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,20})?([eE]-?[0-9]{1,3})?|"([<&é a-z]|\\u00e9|\\")*"`).Draw(t, "id")
		got := replies(t, options, `{"jsonrpc":"2.0","method":"ping","id":`+id+`}`)
		require.Equal(t, id, gjson.Get(got[0], "id").Raw)
	})
}

func TestBatchIsOneLineAndCountsOnce(t *testing.T) {
	options := inProcess(t)
	options.RateLimit = 1
	stop := `{"jsonrpc":"2.0","id":8,"method":"stop"}`
	var got []string
	synctest.Test(t, func(t *testing.T) { // so that no time passes
		got = replies(t, options, "["+strings.Repeat(ping+",", maxBatch-1)+"1]\n["+ping+","+stop+"]")
	})
	require.Len(t, got, 2)
	require.Len(t, gjson.Get(got[0], "#.result.ok").Array(), maxBatch-1)
	require.Equal(t, "[-32600]", gjson.Get(got[0], "#.error.code").Raw)
	require.EqualValues(t, protocol.ErrRateLimited, gjson.Get(got[1], "#(id==7).error.code").Int())
	require.True(t, gjson.Get(got[1], "#(id==8).result.ok").Bool())
}

func TestEndOfInputFinishesAStepAndLeaksNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	got := replies(t, inProcess(t), `{"id":1,"method":"step","params":{"agent":"puppet","prompt":"ask rm"}}`)
	require.Equal(t, "deny Nobody is there to ask.", gjson.Get(got[0], "result.text").Str)
}

func TestClientThatDoesNotReadLosesNothingAndCanStillStop(t *testing.T) {
	options := inProcess(t)
	in, requests := io.Pipe()
	responses, out := io.Pipe()
	served := make(chan error, 1)
	go func() { served <- Serve(context.Background(), in, out, options) }()
	reader := bufio.NewReaderSize(responses, 1<<20)
	readReply := func(visit func(event gjson.Result)) string {
		for {
			line, err := reader.ReadString('\n')
			require.NoError(t, err)
			if strings.HasPrefix(line, `{"jsonrpc":"2.0","id"`) {
				return line
			}
			visit(gjson.Get(line, "params"))
		}
	}
	fmt.Fprintln(requests, `{"id":1,"method":"step","params":{"agent":"puppet","prompt":"hello"}}`)
	path := gjson.Get(readReply(func(gjson.Result) {}), "result.log_path").Str
	awaitInJournal := func(fragment string) {
		require.Eventually(t, func() bool {
			for line, err := range journal.Lines(path, 0) {
				if err == nil && strings.Contains(string(line), fragment) {
					return true
				}
			}
			return false
		}, time.Minute, 20*time.Millisecond)
	}

	const pieces = 60_000 // 6 MB, which is past what is held in memory
	fmt.Fprintf(requests, `{"id":2,"method":"step","params":{"agent":"puppet","prompt":"count %d"}}`+"\n", pieces)
	awaitInJournal(`"iteration":2,"agent":"puppet","task_id":null,"storyId":null,"exitSignal"`)
	fmt.Fprintln(requests, `{"id":3,"method":"step","params":{"agent":"puppet","prompt":"hang"}}`+"\n"+`{"id":4,"method":"stop"}`)
	awaitInJournal(`"status":"cancelled"`)

	var text, want strings.Builder
	var seq int64
	reply := readReply(func(event gjson.Result) {
		require.True(t, seq == 0 || event.Get("seq").Int() == seq+1)
		seq = event.Get("seq").Int()
		if event.Get("type").Str == "text_delta" {
			text.WriteString(event.Get("text").Str)
		}
	})
	for i := range pieces {
		fmt.Fprintf(&want, "%0100d", i)
	}
	require.EqualValues(t, 2, gjson.Get(reply, "id").Int())
	require.True(t, want.String() == text.String(), "the text must come whole, before the reply")

	require.NoError(t, responses.Close())
	go fmt.Fprintln(requests, ping) // a write that fails is how a closed output shows
	require.NoError(t, <-served)
	require.NoError(t, requests.Close())
}

func FuzzParseLine(f *testing.F) {
	for _, seed := range []string{ping, "[" + ping + ",1]", `{"id":"\"[","method":"a"}`, "\ufeff[[", `{"id":null}`, `{"tools":[{"nmae":"a"}],"paths":1,"CWD":""}`} {
		f.Add([]byte(seed))
	}
	all := methods()
	f.Fuzz(func(t *testing.T, line []byte) {
		requests, batch := parseLine(line)
		require.True(t, batch || len(requests) <= 1)
		for _, m := range all {
			require.True(t, json.Valid(withIgnored([]byte(`{}`), m.ignored(line))), m.name)
		}
		for _, r := range requests {
			require.True(t, r.id == nil || json.Valid(r.id))
			require.True(t, r.refusal == nil && r.method != "" || r.refusal != nil && r.id != nil)
		}
	})
}
