package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// An actor is one user, with a folder and a session that it keeps from daemon to daemon.
type actor struct {
	*rand.Rand
	agent, dir string
	hasTasks   bool
	isDefault  bool // it uses the daemon's default session

	*wire
	session string
	open    bool
	hasRun  bool
}

func pick[T any](a *actor, choices ...T) T { return choices[a.IntN(len(choices))] }

func (a *actor) with(more params) params {
	more["sessionId"] = a.session
	return more
}

func (a *actor) orders() string { return a.dir + ".orders" }

// act does one random thing.
func (a *actor) act() {
	switch n := a.IntN(100); {
	case !a.open && !a.isDefault:
		a.openSession(false)
	case n < 50:
		a.plainStep()
	case n < 75:
		a.endlessStep()
	case n < 95 || a.isDefault:
		a.ask()
	case n < 97:
		a.closeSession()
	case n < 98:
		parent := a.session
		a.openSession(true)
		a.call("session/close", params{"sessionId": parent})
	default:
		a.forget(a.session)
		a.expectOK(a.call("session/delete", a.with(params{})))
		a.session, a.open = "", false
	}
}

func (a *actor) expectOK(reply gjson.Result) {
	if reply.Get("error").Exists() && !a.ending.Load() {
		a.t.Errorf("%s was refused: %.500s", a.agent, reply.Raw)
	}
}

func (a *actor) openSession(fork bool) {
	reply := a.call("session/open", params{
		"resume": a.session, "fork": fork, "agent": a.agent, "cwd": a.dir, "env": params{"ORDERS": a.orders()},
		"events": pick(a, []string{"neutral"}, []string{"neutral"}, []string{"neutral", "raw", "lines"}),
	})
	a.expectOK(reply)
	if id := reply.Get("result.sessionId").Str; id != "" {
		a.session, a.open = id, true
	}
}

func (a *actor) closeSession() {
	if a.open {
		a.expectOK(a.call("session/close", a.with(params{})))
		a.open = false
	}
}

func (a *actor) step(verb string) request {
	if !a.hasTasks {
		return request{"step", a.with(params{"agent": a.agent, "prompt": "rogue:" + verb})}
	}
	if err := os.WriteFile(a.orders(), []byte(verb), 0o600); err != nil {
		a.t.Error(err)
	}
	return request{"step", a.with(params{})}
}

func (a *actor) expectStatus(verb string, reply gjson.Result, allowed ...string) {
	a.expectOK(reply)
	status := reply.Get("result.status").Str
	if status != "" && !strings.Contains(strings.Join(allowed, " "), status) && !a.ending.Load() {
		a.t.Errorf("%s on %s must end as one of %v: %.300s %s", verb, a.agent, allowed, reply.Raw, reply.Get("result.error"))
	}
}

// plainStep takes a turn that ends by itself, with other requests around it.
func (a *actor) plainStep() {
	verb := pick(a, "ok", "ok", "write", "write", "fork", "garbage", "crash", "fail", pick(a, "flood", "ok"))
	if a.agent == "puppet" {
		verb = pick(a, "ok", "ask", "ask", "delegate", "panic", "panic-aside", "panic-in-close", pick(a, "flood", "ok"))
	} else if a.hasTasks && a.IntN(2) == 0 {
		verb = "work"
	}
	replies := a.sendAll(a.IntN(4) == 0, a.step(verb), a.reading())
	want := "succeeded"
	if strings.Contains("crash fail panic-aside", verb) {
		want = "failed"
	}
	a.expectStatus(verb, replies[0](), want)
	replies[1]()
}

// endlessStep takes a turn that would never end, and ends it in one of the ways that there are.
func (a *actor) endlessStep() {
	verb := pick(a, "hang", "hang", "gush", pick(a, "stubborn", "hang"))
	if a.agent == "puppet" {
		verb = pick(a, "hang", "ask-in-vain")
	}
	step, stop := a.step(verb), request{"stop", a.with(params{})}
	if verb != "ask-in-vain" { // the clock stands while a turn asks
		step.params["timeoutSeconds"] = 3 // for when the client goes before it has stopped this
	}
	way := a.IntN(6)
	switch {
	case way == 0 && verb != "ask-in-vain":
		step.params["timeoutSeconds"] = 0.001 + a.Float64()/10
		a.expectStatus(verb, a.sendAll(false, step)[0](), "timed_out")
		return
	case way == 1:
		replies := a.sendAll(a.IntN(2) == 0, step, stop)
		a.expectOK(replies[1]())
		a.expectStatus(verb, replies[0](), "cancelled")
		return
	case way == 2 && a.hasTasks:
		a.run()
		return
	}
	result := a.sendAll(false, step)[0]
	time.Sleep(time.Duration(a.IntN(60)) * time.Millisecond)
	allowed := []string{"cancelled", "timed_out"}
	if way == 3 && !a.hasTasks {
		text := pick(a, "rogue:ok", "panic")
		if text == "panic" {
			allowed = append(allowed, "failed")
		}
		a.call("session/steer", a.with(params{"text": text}))
	}
	if way == 4 && !a.isDefault {
		a.closeSession()
	} else {
		a.expectOK(a.sendAll(false, a.reading(), stop)[1]())
	}
	if a.agent == "puppet" && a.isDefault {
		allowed = append(allowed, "succeeded") // there, what it asks is denied at once
	}
	a.expectStatus(verb, result(), allowed...)
}

func (a *actor) run() {
	a.step(pick(a, "work", "work", "crash", "hang"))
	a.expectOK(a.call("run", a.with(params{"maxIterations": 3})))
	a.hasRun = true
	for range 3 {
		time.Sleep(time.Duration(a.IntN(80)) * time.Millisecond)
		a.expectOK(a.call(pick(a, "pause", "resume", "status"), a.with(params{})))
	}
	a.expectOK(a.call("stop", a.with(params{})))
}

// reading returns a request that changes nothing.
func (a *actor) reading() request {
	return pick(a,
		request{"ping", nil}, request{"status", a.with(params{})}, request{"tasks/list", a.with(params{})},
		request{"session/events", a.with(params{"afterSeq": a.IntN(500), "limit": 1 + a.IntN(20)})},
		request{"session/diff", a.with(params{})}, request{"terminal/screen", a.with(params{})},
	)
}

// ask sends something that may well be refused, and must be answered.
func (a *actor) ask() {
	if a.IntN(8) == 0 {
		a.sendBadLine(pick(a, "{", "[]", "\x00\xff", `{"id":{},"method":"ping"}`, strings.Repeat("[", 5000)))
		return
	}
	undo := pick(a, "session/undo", "session/redo")
	if a.hasTasks {
		undo = "run/report"
	}
	r := pick(a,
		request{undo, a.with(params{})}, request{undo, a.with(params{})}, a.reading(),
		request{"session/list", params{"cwd": a.dir}}, request{"usage", a.with(params{"limit": 1})}, request{"agents/list", nil},
		request{"session/configure", a.with(params{"model": fmt.Sprint("m", a.IntN(2))})},
		request{"permission/respond", a.with(params{"permissionId": "p-none", "decision": "deny"})},
		request{"step", params{"sessionId": "s-none"}}, request{"step", a.with(params{"prompt": 7})},
		request{"session/open", params{"cwd": filepath.Join(a.dir, "none"), "agent": a.agent}}, request{"no/such", nil},
	)
	a.call(r.method, r.params)
}
