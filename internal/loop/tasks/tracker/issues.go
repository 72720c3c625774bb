package tracker

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/loop/forge"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
)

// reviewLabel marks an issue that is done, and stays open until its pull request is merged.
const reviewLabel = "harness: awaiting merge"

// issues are GitHub's or Gitea's, through the REST API. `gh issue list --label` goes by
// way of the search index, which lags, and would offer a task again just after it was closed.
type issues struct {
	name     string // of its table in the settings
	settings config.Issues
	connect  func(context.Context) (forge.API, error)
}

func (t issues) api(ctx context.Context) (forge.API, error) {
	if repo := t.settings.Repo; repo != "" && (strings.Count(repo, "/") != 1 || strings.ContainsAny(repo, ":?#")) {
		return forge.API{}, fmt.Errorf("tracker.%s.repo is %q; write it as owner/name", t.name, repo)
	}
	return t.connect(ctx)
}

// labelOf returns one of an issue's labels, which does not exist if it has no such.
func labelOf(labels []gjson.Result, name string) gjson.Result {
	for _, label := range labels {
		if strings.EqualFold(label.Get("name").Str, strings.TrimSpace(name)) {
			return label
		}
	}
	return gjson.Result{}
}

func (t issues) Fetch(ctx context.Context) ([]byte, error) {
	api, err := t.api(ctx)
	if err != nil {
		return nil, err
	}
	query := url.Values{"state": {"all"}, "direction": {"asc"}}
	if t.settings.LabelFilter != "" {
		query.Set("labels", t.settings.LabelFilter)
	}
	items, err := api.List(ctx, "/issues?"+query.Encode(), "")
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(items, func(a, b gjson.Result) int { return cmp.Compare(a.Get("number").Int(), b.Get("number").Int()) })
	var found []issue
	for _, item := range items {
		if !item.Get("number").Exists() {
			return nil, fmt.Errorf("the forge gave no list of issues; check tracker.%s.repo", t.name)
		}
		if !item.Get("pull_request").IsObject() && t.passesFilter(item) {
			found = append(found, t.issue(item))
		}
	}
	return encode(slices.CompactFunc(found, func(a, b issue) bool { return a.ID == b.ID })) // one that is opened meanwhile shifts the pages
}

// passesFilter checks again what Gitea was asked for, since that lists every issue if the label does not exist.
func (t issues) passesFilter(item gjson.Result) bool {
	lacks := func(name string) bool { return !labelOf(item.Get("labels").Array(), name).Exists() }
	return t.name != config.ForgeGitea || t.settings.LabelFilter == "" || !slices.ContainsFunc(strings.Split(t.settings.LabelFilter, ","), lacks)
}

// issue leaves the body as a description, so that a Verify line in it is not run: an issue's author can be anybody.
func (t issues) issue(from gjson.Result) issue {
	i := issue{ID: from.Get("number").String(), Title: from.Get("title").Str, Description: from.Get("body").Str, Status: tasks.Open}
	has := func(name string) bool { return labelOf(from.Get("labels").Array(), name).Exists() }
	switch {
	case from.Get("state").Str == "closed", has(reviewLabel), !t.settings.CloseOnDone && slices.ContainsFunc(t.doneLabels(), has):
		i.Status = tasks.Done
	case slices.ContainsFunc(t.blockedLabels(), has):
		i.Status = tasks.Blocked
	}
	i.DependsOn = dependenciesIn(i.Description, from.Get("html_url").Str)
	return i
}

func (t issues) doneLabels() []string {
	if len(t.settings.AddLabelsOnDone) == 0 && !t.settings.CloseOnDone {
		return []string{"completed"} // something has to say that it is done
	}
	return t.settings.AddLabelsOnDone
}

func (t issues) blockedLabels() []string {
	if len(t.settings.ExcludeLabels) == 0 {
		return []string{"blocked"}
	}
	return t.settings.ExcludeLabels
}

// marks returns how an issue shows a state.
func (t issues) marks(to tasks.State) (state string, add, remove []string) {
	switch to {
	case InReview:
		return "open", []string{reviewLabel}, nil
	case tasks.Done:
		if t.settings.CloseOnDone {
			return "closed", t.doneLabels(), nil
		}
		return "open", t.doneLabels(), nil
	case tasks.Blocked:
		return "open", t.blockedLabels()[:1], append(slices.Clone(t.doneLabels()), reviewLabel)
	}
	return "open", nil, slices.Concat(t.doneLabels(), t.blockedLabels(), []string{reviewLabel})
}

func (t issues) Set(ctx context.Context, id string, to tasks.State, note string) error {
	api, err := t.api(ctx)
	if err != nil {
		return err
	}
	path := "/issues/" + url.PathEscape(id)
	now, err := api.Get(ctx, path)
	if err != nil {
		return err
	}
	status, labels := t.issue(now).Status, now.Get("labels").Array()
	if to == InReview && status == tasks.Done && !labelOf(labels, reviewLabel).Exists() {
		return nil
	}
	// An earlier call may have failed after it set the state, so the rest is still done.
	repeated := status == to || status == tasks.Done && to == InReview
	send := func(method, path string, fields forge.Fields) {
		if err == nil {
			_, err = api.Send(ctx, method, path, fields)
		}
	}
	state, add, remove := t.marks(to)
	if !repeated && now.Get("state").Str != state {
		send(http.MethodPatch, path, forge.Fields{"state": state})
	}
	for _, name := range add {
		if labelOf(labels, name).Exists() {
			continue
		}
		if err == nil && t.name == config.ForgeGitea {
			name, err = giteaLabel(ctx, api, name)
		}
		send(http.MethodPost, path+"/labels", forge.Fields{"labels": []string{name}})
	}
	for _, name := range remove {
		if label := labelOf(labels, name); label.Exists() && t.name == config.ForgeGitea {
			send(http.MethodDelete, path+"/labels/"+label.Get("id").String(), nil)
		} else if label.Exists() {
			send(http.MethodDelete, path+"/labels/"+url.PathEscape(name), nil)
		}
	}
	if err == nil && to != tasks.Open && t.settings.CommentOnDone {
		err = comment(ctx, api, path, note, repeated)
	}
	if repeated && forge.IsRefused(err) { // a locked issue, for one, must not hold up every later run
		return nil
	}
	return err
}

// comment posts a note on the issue at path. One that may have been posted before is looked for first, since only the answer may have been lost.
func comment(ctx context.Context, api forge.API, path, note string, repeated bool) error {
	if repeated {
		posted, err := api.List(ctx, path+"/comments", "")
		if err != nil || slices.ContainsFunc(posted, func(one gjson.Result) bool { return one.Get("body").Str == note }) {
			return err
		}
	}
	_, err := api.Send(ctx, http.MethodPost, path+"/comments", forge.Fields{"body": note})
	return err
}

// giteaLabel returns a label's name as the project spells it, and makes it if need be. Gitea passes over one that it lacks.
func giteaLabel(ctx context.Context, api forge.API, name string) (string, error) {
	labels, err := api.List(ctx, "/labels", "")
	if label := labelOf(labels, name); label.Exists() || err != nil {
		return label.Get("name").Str, err
	}
	_, err = api.Send(ctx, http.MethodPost, "/labels", forge.Fields{"name": name, "color": "#cccccc"})
	return name, err
}
