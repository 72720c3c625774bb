package elicit_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents/internal/elicit"
	"github.com/harnessd/harness/internal/testbed/contract"
	"github.com/harnessd/harness/protocol"
)

const form = `{"type":"object","required":["name","seats","size"],"properties":{
	"name":{"type":"string","title":"Name","description":"As on the ticket"},
	"seats":{"type":"integer","minimum":1},
	"size":{"type":"string","oneOf":[{"const":"s","title":"Small"},{"const":"l","title":"Large"}]},
	"extras":{"type":"array","items":{"enum":["tea","cake"]}},
	"news":{"type":"boolean","default":false}}}`

func ask(t *testing.T, request elicit.Request, answers ...protocol.Answer) (elicit.Reply, []protocol.QuestionRequested) {
	host := &contract.Host{Answers: answers}
	request.Server, request.Message = "shop", "Book?"
	reply := elicit.Ask(t.Context(), host, request)
	return reply, contract.All[protocol.QuestionRequested](host.Take())
}

func TestAFormIsAQuestionForEachFieldAndItsAnswersAreTyped(t *testing.T) {
	reply, asked := ask(t, elicit.Request{Schema: []byte(form)}, []string{"Ada"}, []string{" 2"}, []string{"large"}, []string{"tea", "cake"}, nil)
	assert.Equal(t, elicit.Reply{Action: "accept", Content: map[string]any{
		"name": "Ada", "seats": 2.0, "size": "l", "extras": []any{"tea", "cake"}, "news": false,
	}}, reply)
	require.Len(t, asked, 1)
	assert.Equal(t, []protocol.Question{
		{Text: "The MCP server shop asks: Book?\n\nName: As on the ticket", Header: "Name", Options: []string{}},
		{Text: "seats", Header: "seats", Options: []string{}},
		{Text: "size", Header: "size", Options: []string{"Small", "Large"}},
		{Text: "extras", Header: "extras", Options: []string{"tea", "cake"}, Multiple: true, Optional: true},
		{Text: "news (false if left empty)", Header: "news", Options: []string{"Yes", "No"}, Optional: true},
	}, asked[0].Questions)
}

func TestAnAnswerThatDoesNotFitIsAskedForAgainAndNeverSent(t *testing.T) {
	for reason, answers := range map[string][]protocol.Answer{
		"Name needs an answer":             {{""}, {"2"}, {"s"}, nil, nil},
		"Name takes one answer":            {{"A", "B"}, {"2"}, {"s"}, nil, nil},
		"seats must be a number":           {{"Ada"}, {"two"}, {"s"}, nil, nil},
		"seats does not fit: minimum":      {{"Ada"}, {"0"}, {"s"}, nil, nil},
		"seats does not fit: type":         {{"Ada"}, {"1.5"}, {"s"}, nil, nil},
		"size must be one of Small, Large": {{"Ada"}, {"2"}, {"Huge"}, nil, nil},
	} {
		reply, asked := ask(t, elicit.Request{Schema: []byte(form)}, answers...)
		assert.Equal(t, elicit.Reply{Action: "decline"}, reply)
		require.Len(t, asked, 3, reason)
		assert.Contains(t, asked[1].Questions[0].Text, reason)
	}
}

func TestOnlyAYesAcceptsAPage(t *testing.T) {
	page := elicit.Request{URL: "https://shop.example/pay"}
	reply, asked := ask(t, page, []string{"yes"})
	assert.Equal(t, elicit.Reply{Action: "accept"}, reply)
	assert.Contains(t, asked[0].Questions[0].Text, page.URL)
	for _, answers := range [][]protocol.Answer{nil, {{"No"}}, {{"yes, but not today"}}} {
		reply, _ = ask(t, page, answers...)
		assert.Equal(t, "decline", reply.Action)
	}
}

func FuzzForm(f *testing.F) {
	f.Add(form, "2")
	f.Add(`{"properties":{"endless":{"$ref":"#"}}}`, "a")
	f.Add(`{"required":["n"],"properties":{"n":{"type":"integer","default":1,"$ref":"#/not"}}}`, "3")
	f.Fuzz(func(t *testing.T, schema, answer string) {
		request := elicit.Request{Schema: []byte(schema)}
		reply, asked := ask(t, request)
		require.Equal(t, elicit.Reply{Action: "decline"}, reply, "nobody has answered")
		reply, _ = ask(t, request, slices.Repeat([]protocol.Answer{{answer}}, len(asked[0].Questions))...)
		assert.LessOrEqual(t, len(reply.Content), len(asked[0].Questions))
	})
}
