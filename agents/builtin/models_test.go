package builtin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/protocol"
)

// withModel also sets up OpenAI and Google.
func (b *bench) withModel(name string) *bench {
	b.config.Model = name
	b.config.Env = append(b.config.Env, "OPENAI_API_KEY="+key, "OPENAI_BASE_URL="+b.model.URL+"/v1", "GEMINI_API_KEY="+key, "GOOGLE_GEMINI_BASE_URL="+b.model.URL)
	return b
}

func (b *bench) field(path string) string { return gjson.GetBytes(b.last().Body, path).String() }

func TestALocalServersModelsAreListedAndNeedNoProvider(t *testing.T) {
	b := newBench(t)
	b.config.Model, b.config.Env = modelserver.Model, b.config.Env[:4]
	b.settings(fmt.Sprintf(`providers.local = { protocol = "chat_completions", endpoint = "%s/v1" }`, b.model.URL))
	models, err := builtin.New(b.options).(agents.ModelLister).Models(t.Context(), b.config.Env)
	require.NoError(t, err)
	assert.Equal(t, "local/"+modelserver.Model, models[len(models)-1].ID)
	assert.Equal(t, new("local/"+modelserver.Model), eventsOf[protocol.AgentStarted](b.turn("hi"))[0].Model)

	b.config.Env = append(b.config.Env, "OLLAMA_HOST="+b.model.URL)
	_, err = builtin.New(b.options).Open(t.Context(), b.config, b.host)
	require.ErrorContains(t, err, "could be any of ollama/")

	b.config.Model = ""
	b.settings(fmt.Sprintf("default_provider = 'local'\n"+`providers.local = { protocol = "chat_completions", endpoint = "%s/v1" }`, b.model.URL))
	b.open()
	b.turn("hi")
	assert.Equal(t, modelserver.ChatCompletions, b.last().API)
}

func TestThinkingIsOnWhereTheModelHasIt(t *testing.T) {
	for _, tt := range []struct{ model, effort, path, want string }{
		{"sonnet", "", "thinking.type", "adaptive"},
		{"claude-haiku-4-5", "", "thinking.budget_tokens", "8192"},
		{"claude-sonnet-4-6", "none", "thinking.type", "disabled"},
		{"anthropic/claude-3-haiku", "", "thinking", ""},
		{"gpt-5", "", "reasoning.effort", "medium"},
		{"gpt-4o", "", "reasoning", ""},
		{"gemini-3.8-flash", "", "generationConfig.thinkingConfig.includeThoughts", "true"},
		{"ollama/gpt-5", "", "think", ""},
	} {
		b := newBench(t).withModel(tt.model)
		b.config.Effort = tt.effort
		b.turn("hi", reply{Thinking: []string{"hm"}, Calls: call("Glob", args{"pattern": "*"}).Calls})
		assert.Equal(t, tt.want, b.field(tt.path), tt.model)
	}
}

func TestOnlyAnEffortThatTheUserDidNotChooseIsGivenUp(t *testing.T) {
	unverified := reply{Status: 400, Error: "Your organization must be verified to generate reasoning summaries."}
	b := newBench(t).withModel("gpt-5")
	assert.Contains(t, b.turn("hi", unverified).Notices(), "refused to be asked for its thinking")
	assert.Empty(t, b.field("reasoning"))

	b.config.Effort = "high"
	b.open()
	outcome, _ := b.turnIn(t.Context(), "hi", unverified)
	assert.ErrorContains(t, outcome.Failure, "verified")
}

func TestOpenAIsToolsAreStrictWhereTheirSchemaAllows(t *testing.T) {
	b := newBench(t).withModel("gpt-5")
	b.options.Tools = []builtin.Tool{
		builtin.NewTool("closed", "", func(context.Context, struct{ N int }) (string, error) { return "", nil }),
		{Name: "open", InputSchema: []byte(`{"type":"object","properties":{"a":{"type":"string"}}}`), Run: func(context.Context, json.RawMessage) (string, error) { return "", nil }},
	}
	b.write("a", "text")
	assert.Equal(t, "1\ttext\n", b.use("Read", args{"file_path": "a", "offset": nil, "limit": nil}).Output)
	assert.JSONEq(t, `["open"]`, b.field("tools.#(strict==false)#.name"))
	assert.JSONEq(t, `["content","files_with_matches","count",null]`, b.field(`tools.#(name=="Grep").parameters.properties.output_mode.enum`))

	assert.Contains(t, b.turn("hi", reply{Status: 400, Error: "Invalid schema for function 'closed'"}).Notices(), "strict")
	assert.JSONEq(t, `[]`, b.field("tools.#(strict==true)#.name"))

	b.config.Model = "sonnet"
	b.open()
	b.turn("hi")
	assert.NotContains(t, string(b.last().Body), `"strict"`)
}
