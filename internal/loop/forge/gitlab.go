package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/protocol"
)

type gitlab struct{ api API }

func (g gitlab) DefaultBranch(ctx context.Context) (string, error) {
	project, err := g.api.Get(ctx, "")
	return project.Get("default_branch").Str, err
}

func mergeRequest(from gjson.Result) Pull {
	states := map[string]protocol.PullRequestState{"merged": protocol.PullRequestMerged, "closed": protocol.PullRequestClosed}
	return Pull{
		Number: int(from.Get("iid").Int()), URL: from.Get("web_url").Str, Title: from.Get("title").Str, Body: from.Get("description").Str,
		Branch: from.Get("source_branch").Str, Base: from.Get("target_branch").Str, Commit: from.Get("sha").Str,
		State: cmp.Or(states[from.Get("state").Str], protocol.PullRequestOpen), Draft: from.Get("draft").Bool(),
		MergedAt: from.Get("merged_at").Time(), checked: from.Get("head_pipeline.sha").Str,
	}
}

func (g gitlab) OpenPulls(ctx context.Context) (pulls []Pull, err error) {
	items, err := g.api.List(ctx, "/merge_requests?state=opened", "")
	for _, item := range items {
		if item.Get("source_project_id").Int() == item.Get("target_project_id").Int() {
			pulls = append(pulls, mergeRequest(item))
		}
	}
	return pulls, err
}

func (g gitlab) Pull(ctx context.Context, number int) (Pull, error) {
	request, err := g.api.Get(ctx, pathOf("merge_requests", number))
	return mergeRequest(request), err
}

func (g gitlab) Create(ctx context.Context, pull Pull) (Pull, error) {
	if pull.Draft {
		pull.Title = "Draft: " + pull.Title
	}
	made, err := g.api.Send(ctx, http.MethodPost, "/merge_requests",
		Fields{"title": pull.Title, "description": pull.Body, "source_branch": pull.Branch, "target_branch": pull.Base})
	return mergeRequest(made), err
}

func (g gitlab) Retarget(ctx context.Context, number int, base string) error {
	_, err := g.api.Send(ctx, http.MethodPut, pathOf("merge_requests", number), Fields{"target_branch": base})
	return err
}

func (g gitlab) Close(ctx context.Context, number int) error {
	_, err := g.api.Send(ctx, http.MethodPut, pathOf("merge_requests", number), Fields{"state_event": "close"})
	return err
}

func (g gitlab) Say(ctx context.Context, number int, text string) error {
	_, err := g.api.Send(ctx, http.MethodPost, pathOf("merge_requests", number, "notes"), Fields{"body": text})
	return err
}

// Comments finds a request for changes in the note that GitLab writes of it.
func (g gitlab) Comments(ctx context.Context, number int) (comments []Comment, err error) {
	discussions, err := g.api.List(ctx, pathOf("merge_requests", number, "discussions"), "")
	for _, discussion := range discussions {
		for _, note := range discussion.Get("notes").Array() {
			comment := Comment{
				Key: fmt.Sprint("note:", note.Get("id").Int()), Author: note.Get("author.username").Str, authorID: note.Get("author.id").Int(),
				Text: note.Get("body").Str, Path: note.Get("position.new_path").Str,
				Line: int(cmp.Or(note.Get("position.new_line").Int(), note.Get("position.old_line").Int())),
			}
			system := note.Get("system").Bool()
			comment.Asks = system && comment.Text == "requested changes" || !system && comment.Path != ""
			if !note.Get("resolved").Bool() && (comment.Asks || !system) {
				comments = append(comments, comment)
			}
		}
	}
	return comments, err
}

func (g gitlab) CanWrite(ctx context.Context, comment Comment) (bool, error) {
	const developer = 30
	member, err := g.api.Get(ctx, pathOf("members", "all", comment.authorID))
	if IsMissing(err) {
		return false, nil
	}
	return member.Get("access_level").Int() >= developer, err
}

func (g gitlab) FailedChecks(ctx context.Context, pull Pull) (failed []Check, err error) {
	statuses, err := g.api.List(ctx, pathOf("repository", "commits", cmp.Or(pull.checked, pull.Commit), "statuses"), "")
	for _, status := range statuses {
		if id := status.Get("id").Int(); status.Get("status").Str == "failed" && !status.Get("allow_failure").Bool() {
			failed = append(failed, Check{
				Key: fmt.Sprint("job:", id), Name: status.Get("name").Str, Summary: status.Get("description").Str + "\n" + status.Get("target_url").Str, job: id,
			})
		}
	}
	return failed, err
}

func (g gitlab) Log(ctx context.Context, check Check) string {
	return g.api.text(ctx, pathOf("jobs", check.job, "trace"))
}
