//go:build unix

package snapshot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

// A writer is a turn of a session with a store of its own, as in another process.
type writer struct {
	project
	*Turn
	before string
}

func (p project) begin(folder string) writer {
	own := project{Open(p.home, p.path(folder), os.Environ()), p.tb, p.t}
	turn := own.Begin()
	p.tb.Cleanup(turn.Close)
	return writer{own, turn, own.snap()}
}

func (w writer) run(script string) {
	w.RunsCommands()
	w.sh(script)
}

func (w writer) edit(name, text string) {
	change := protocol.Change{Path: w.path(name), NewText: &text}
	if old, err := os.ReadFile(change.Path); err == nil {
		change.OldText = new(string(old))
	}
	w.Editing(change.Path)
	w.write(name, text)
	w.Edited(change)
}

func (w writer) end() Doubts {
	defer w.Close()
	return w.Doubts(w.tb.Context(), w.before, w.snap())
}

func TestWhoseAFileIs(t *testing.T) {
	theirs, both := []string{"sub/theirs"}, []string{"sub/mine", "sub/theirs"}
	for name, c := range map[string]struct {
		play func(me, other writer)
		want Doubts
	}{
		"both edit":        {func(me, other writer) { me.edit("sub/mine", "a"); other.edit("theirs", "b") }, Doubts{Others: theirs}},
		"I edit":           {func(me, other writer) { me.edit("sub/mine", "a"); other.run("touch theirs") }, Doubts{Others: theirs}},
		"they edit":        {func(me, other writer) { me.run("touch sub/mine"); other.edit("theirs", "b") }, Doubts{Others: theirs}},
		"both run":         {func(me, other writer) { me.run("touch sub/mine"); other.run("touch theirs") }, Doubts{Unsure: both}},
		"out of its reach": {func(me, other writer) { me.run("touch mine"); other.run("true") }, Doubts{}},
		"after its end":    {func(me, other writer) { other.run("touch theirs"); other.end(); me.run("touch sub/mine") }, Doubts{Unsure: theirs}},
		"one file":         {func(me, other writer) { me.edit("sub/theirs", "a"); other.run("echo >>theirs") }, Doubts{Unsure: theirs}},
		"by hand":          {func(me, other writer) { me.edit("mine", "a"); other.sh("touch theirs") }, Doubts{Unnamed: theirs}},
		"a landing":        {func(me, other writer) { me.run("true"); other.WritesAlone(); other.sh("touch theirs") }, Doubts{Others: theirs}},
	} {
		p := newProject(t)
		p.sh("mkdir sub")
		me, other := p.begin("."), p.begin("sub")
		c.play(me, other)
		assert.Equal(t, c.want, me.end(), name)
		other.Close()
		assert.Empty(t, logsIn(p.home), name)
	}
}

func TestALogIsKeptOnlyForTheTurnsThatMetIt(t *testing.T) {
	p := newProject(t)
	p.sh("mkdir a b")
	first, second, apart := p.begin("a"), p.begin("a"), p.begin("b")
	first.Close()
	later := p.begin("a")
	assert.ElementsMatch(t, []string{first.log, second.log, apart.log, later.log}, logsIn(p.home))
	second.Close()
	assert.ElementsMatch(t, []string{second.log, apart.log, later.log}, logsIn(p.home))
	later.Close()
	assert.Equal(t, []string{apart.log}, logsIn(p.home))
}

func TestWhatWasMovedFromWhereNoSnapshotReaches(t *testing.T) {
	for script, want := range map[string][]string{
		"mv .env env":                          {"env"},
		"mv .env tracked":                      {"tracked"},
		"cat .env >env; rm .env":               {"env"},
		"mv notes docs":                        {"docs/plan"},
		"mv tracked renamed":                   nil,
		"mv tracked renamed; echo a >>renamed": nil,
		"cp -p tracked copy; chmod +x tracked": nil,
		"rm -r .env notes; echo fresh >new":    nil,
	} {
		p := newProject(t)
		p.sh(`printf '.env\nnotes\n' >.gitignore; mkdir notes; echo the key >.env; echo my plan is >notes/plan; echo t >tracked
			touch -t 202001010000 .env notes/plan tracked`)
		me := p.begin(".")
		me.run(script)
		assert.Equal(t, Doubts{Moved: want}, me.end(), script)
	}
}

// grow takes many snapshots of a file that keeps changing.
func (p project) grow() (last string) {
	for i := range 60 {
		p.write("db", strings.Repeat(string(rune('A'+i)), 1000))
		last = p.snap()
	}
	return last
}

func TestTheStoreKeepsToItsCapAndKeepsWhatWorkNeeds(t *testing.T) {
	p := newProject(t)
	p.cap, p.slack = 20_000, 2000
	unneeded := p.snap()
	remembered := p.grow()
	state := filepath.Join(t.TempDir(), "state.json")
	require.NoError(t, os.WriteFile(state, []byte(`{"to":"`+remembered+`"}`), 0o600))
	p.NeededBy(filepath.Dir(state))
	p.grow()
	underWay := p.begin(".")
	latest := p.grow()

	size, _ := Usage(p.home)
	assert.LessOrEqual(t, size, p.cap)
	_, err := p.Diff(unneeded, latest)
	require.ErrorIs(t, err, ErrGone)
	p.diff(remembered, latest)
	p.diff(underWay.before, latest)
}

func TestReleaseSparesWhatOthersName(t *testing.T) {
	p := newProject(t)
	turn := p.begin(".")
	record := filepath.Join(t.TempDir(), "turns.jsonl")
	require.NoError(t, os.WriteFile(record, []byte(`"`+turn.before+`"`), 0o600))
	packs, none := PacksNamedIn(record), func() []string { return nil }

	Release(p.home, packs, none)
	require.Len(t, p.packs(), 1, "a turn is under way")
	turn.Close()
	Release(p.home, packs, func() []string { return []string{record} })
	require.Len(t, p.packs(), 1, "a record names it")
	Release(p.home, packs, none)
	require.Empty(t, p.packs())
	p.diff(p.snap(), p.snap())
}

// A daemon of an earlier version may be at work in the same folder.
func TestALogOfVersion1IsRead(t *testing.T) {
	log := readLog("testdata/turn-v1.jsonl", "")
	assert.Equal(t, []string{"/project", "first", "last", "other.jsonl"}, append([]string{log.root, log.first, log.last}, log.overlaps...))
	assert.True(t, log.ended && log.commands && log.alone && !log.blind)
	assert.True(t, log.editing["/project/a"] && log.edited["/project/a"] && log.owns["/project/b"])
}
