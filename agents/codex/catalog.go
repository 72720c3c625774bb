package codex

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/mod/semver"

	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

func models(ctx context.Context, program cli.Program) ([]protocol.Model, error) {
	list, err := ask(ctx, program, "model/list", cli.Object{})
	var found []protocol.Model
	for _, model := range list.Get("data").Array() {
		found = append(found, protocol.Model{
			ID: report.First(model, "model", "id").Str, Name: model.Get("displayName").Str, Default: model.Get("isDefault").Bool(),
			Efforts: new(report.Strings(model.Get("supportedReasoningEfforts.#.reasoningEffort"))), DefaultEffort: model.Get("defaultReasoningEffort").Str,
			Inputs: new(report.Strings(model.Get("inputModalities"))),
		})
	}
	if err != nil {
		return nil, err
	}
	// The list's default is the catalogue's. If the settings can't be had, that is all that is known.
	own, _ := ask(ctx, program, "config/read", cli.Object{"cwd": protocol.NonZero(program.Getenv("PWD"))})
	found = cli.WithDefault(found, own.Get("config.model").Str)
	for i := range found {
		found[i].DefaultEffort = cmp.Or(own.Get("config.model_reasoning_effort").Str, found[i].DefaultEffort)
	}
	return found, nil
}

// checkModel goes by the catalogue that the CLI has for this version and login.
func checkModel(ctx context.Context, program cli.Program, model string) protocol.Compatibility {
	account, err := ask(ctx, program, "account/read", cli.Object{})
	if err != nil {
		return cli.Unsure("Codex did not say how it is logged in: " + err.Error())
	}
	if !account.Get("requiresOpenaiAuth").Bool() || hasOwnEndpoint(program, nil) {
		return cli.Unsure("Codex uses a provider of your own, which alone knows its models.")
	}
	output, err := program.Output(ctx, "debug", "models")
	catalog := gjson.Get(output[max(strings.IndexByte(output, '{'), 0):], "models").Array()
	if err != nil || len(catalog) == 0 {
		return cli.Unsure("This version of Codex does not give its catalogue of models.")
	}
	return judge(model, catalog, installation{version: program.Version(ctx), byPlan: account.Get("account.type").Str == "chatgpt"})
}

type installation struct {
	version string
	byPlan  bool // it is logged in to ChatGPT, and not with a key
}

func judge(model string, catalog []gjson.Result, own installation) (found protocol.Compatibility) {
	i := slices.IndexFunc(catalog, func(entry gjson.Result) bool { return entry.Get("slug").Str == model })
	switch {
	case i < 0 && own.byPlan:
		found.Status, found.Reason = protocol.Unsupported, "Codex offers no "+model+" to your ChatGPT login. Choose another model, upgrade Codex, or log in with an API key."
	case i < 0:
		found = cli.Unsure("Codex does not list " + model + ", though your API key may have it.")
	default:
		found = own.judge(catalog[i])
	}
	for _, entry := range catalog {
		if found.Status != protocol.Supported && entry.Get("visibility").Str == "list" && own.judge(entry).Status == protocol.Supported {
			found.FallbackModel = new(entry.Get("slug").Str)
			break
		}
	}
	return found
}

func (own installation) judge(entry gjson.Result) protocol.Compatibility {
	model, least := entry.Get("slug").Str, entry.Get("minimal_client_version").Str
	found := protocol.Compatibility{Status: protocol.Unsupported, MinimumVersion: protocol.NonZero(least), AuthModes: []string{"subscription"}}
	byKey := entry.Get("supported_in_api").Type != gjson.False
	if byKey {
		found.AuthModes = []string{"api_key", "subscription"}
	}
	switch {
	case semver.IsValid("v"+own.version) && semver.Compare("v"+own.version, "v"+least) < 0:
		found.Reason = model + " needs Codex " + least + ", and this is " + own.version + ". Upgrade it with `npm install -g @openai/codex`."
	case !byKey && !own.byPlan:
		found.Reason = model + " works only with a ChatGPT login, and Codex has none. Choose another model, or run `codex login`."
	default:
		found.Status, found.Reason = protocol.Supported, "Codex lists "+model+" for this version and this kind of login."
	}
	return found
}
