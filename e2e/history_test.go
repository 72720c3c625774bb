//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

// lastLineRunner runs the line of its prompt that has the last echo. What comes before is the conversation, if it has taken that over.
const lastLineRunner = `runners.last.argv = ["sh", "-c", "grep ^echo | tail -n 1 | sh", "-"]`

// storeLongConversation stores a fork with the title "A long one" and three pages of events. It inherits the prompt "MOCK:text inherited".
// Its first turn, "MOCK:text paid", is the only one with a price. The agent "last" then answers "word 1" to "word 9",
// of which those from 5 on are rewound, and "the last word". The rewind is on the last page, and its turn on the one before.
func storeLongConversation(t *testing.T, r *rig.Rig) {
	t.Helper()
	b := startBridge(t, r)
	parent := b.open(fields{"agent": "harness", "permissionMode": "bypass", "events": []string{"neutral", "lines"}})
	b.begin(fields{"sessionId": parent, "prompt": "MOCK:text inherited"})()
	id := b.open(fields{"resume": parent, "fork": true})
	b.begin(fields{"sessionId": id, "prompt": "MOCK:text paid"})()
	say := func(script string) protocol.StepResult {
		return b.begin(fields{"sessionId": id, "agent": "last", "prompt": script})()
	}
	var turns []int
	for n := 1; n <= 9; n++ {
		turns = append(turns, say(fmt.Sprintf("echo word %d; seq 300 >&2", n)).Iteration)
	}
	callBridge[any](b, "session/rewind", fields{"sessionId": id, "iteration": turns[4]})
	say("echo the last word")
	callBridge[any](b, "session/rename", fields{"sessionId": id, "title": "A long one"})
	require.NoError(t, b.Close())
}

func TestTheTerminalPagesBackwards(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	p := newPane(t, r)
	writeUserSettings(t, r, lastLineRunner)
	storeLongConversation(t, r)
	p.resize(80, 60)
	p.enter("harness --continue")
	screen := p.expect(`(?s)\A last [^\n]* tokens · \$0\.0.*↑ earlier turns.*went back to here.*the last word.*` + idle)
	assert.NotRegexp(t, `word \d|MOCK`, screen)
	p.keys("PgUp")
	assert.NotRegexp(t, `word [5-9]|MOCK`, p.expect(`(?s)↑ earlier turns.*word 4.*went back to here`))

	p.enter("/rewind")
	p.expect(`Earlier turns…`)
	p.enter("Earlier")
	p.expect(`MOCK:text paid +turn`)
	p.enter("2; seq")
	p.expect(`Take back`)
	p.keys("Enter")
	screen = p.expect(`(?s)❯ MOCK:text inherited.*❯ MOCK:text paid.*  word 1\n\n  The conversation went back to here\.\n\n\n`)
	assert.NotContains(t, screen, "earlier turns")
}
