package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
)

// A hub is what GitHub and Gitea have in common, since Gitea's API follows GitHub's.
type hub struct{ api API }

func (h hub) DefaultBranch(ctx context.Context) (string, error) {
	project, err := h.api.Get(ctx, "")
	return project.Get("default_branch").Str, err
}

func hubPull(from gjson.Result) Pull {
	pull := Pull{
		Number: int(from.Get("number").Int()), URL: from.Get("html_url").Str, Title: from.Get("title").Str, Body: from.Get("body").Str,
		Branch: branchOf(from.Get("head")), Base: from.Get("base.ref").Str, Commit: from.Get("head.sha").Str,
		State: protocol.PullRequestOpen, Draft: from.Get("draft").Bool(), MergedAt: from.Get("merged_at").Time(),
	}
	switch {
	case from.Get("merged_at").Str != "":
		pull.State = protocol.PullRequestMerged
	case from.Get("state").Str == "closed":
		pull.State = protocol.PullRequestClosed
	}
	return pull
}

// branchOf goes by the label once Gitea has put a ref of its own in place of a branch that was deleted.
func branchOf(head gjson.Result) string {
	if ref := head.Get("ref").Str; !strings.HasPrefix(ref, "refs/pull/") {
		return ref
	}
	return head.Get("label").Str
}

func (h hub) OpenPulls(ctx context.Context) (pulls []Pull, err error) {
	items, err := h.api.List(ctx, "/pulls?state=open", "")
	for _, item := range items {
		if item.Get("head.repo.id").Int() == item.Get("base.repo.id").Int() {
			pulls = append(pulls, hubPull(item))
		}
	}
	return pulls, err
}

func (h hub) Pull(ctx context.Context, number int) (Pull, error) {
	pull, err := h.api.Get(ctx, pathOf("pulls", number))
	return hubPull(pull), err
}

func (h hub) Create(ctx context.Context, pull Pull) (Pull, error) {
	made, err := h.api.Send(ctx, http.MethodPost, "/pulls", Fields{"title": pull.Title, "body": pull.Body, "head": pull.Branch, "base": pull.Base, "draft": pull.Draft})
	return hubPull(made), err
}

func (h hub) Retarget(ctx context.Context, number int, base string) error {
	_, err := h.api.Send(ctx, http.MethodPatch, pathOf("pulls", number), Fields{"base": base})
	return err
}

func (h hub) Close(ctx context.Context, number int) error {
	_, err := h.api.Send(ctx, http.MethodPatch, pathOf("pulls", number), Fields{"state": "closed"})
	return err
}

func (h hub) Say(ctx context.Context, number int, text string) error {
	_, err := h.api.Send(ctx, http.MethodPost, pathOf("issues", number, "comments"), Fields{"body": text})
	return err
}

func hubComment(kind string, from gjson.Result) Comment {
	return Comment{Key: fmt.Sprint(kind, ":", from.Get("id").Int()), Author: from.Get("user.login").Str, Text: from.Get("body").Str, Path: from.Get("path").Str}
}

// comments returns the conversation, the reviews, and those comments on lines that linesOf gives for each review.
func (h hub) comments(ctx context.Context, number int, linesOf func(review gjson.Result) ([]Comment, error)) (all []Comment, err error) {
	conversation, err := h.api.List(ctx, pathOf("issues", number, "comments"), "")
	if err != nil {
		return nil, err
	}
	for _, item := range conversation {
		all = append(all, hubComment("comment", item))
	}
	reviews, err := h.api.List(ctx, pathOf("pulls", number, "reviews"), "")
	if err != nil {
		return nil, err
	}
	for i, review := range reviews {
		state := review.Get("state").Str
		if state == "PENDING" || state == "DISMISSED" || review.Get("dismissed").Bool() {
			continue
		}
		lines, err := linesOf(review)
		if err != nil {
			return nil, err
		}
		whole := hubComment("review", review)
		approved := slices.ContainsFunc(reviews[i:], func(later gjson.Result) bool {
			return later.Get("state").Str == "APPROVED" && later.Get("user.login").Str == whole.Author
		})
		for _, comment := range append([]Comment{whole}, lines...) {
			comment.Asks = !approved && (comment.Path != "" || state == "CHANGES_REQUESTED" || state == "REQUEST_CHANGES")
			comment.official = review.Get("official").Bool() && comment.Author == whole.Author
			all = append(all, comment)
		}
	}
	return all, nil
}

func (h hub) CanWrite(ctx context.Context, comment Comment) (bool, error) {
	access, err := h.api.Get(ctx, pathOf("collaborators", comment.Author, "permission"))
	if IsMissing(err) { // it is an app, or a user who has gone
		return false, nil
	}
	return slices.Contains([]string{"write", "admin", "owner"}, access.Get("permission").Str), err
}

func (h hub) failedStatuses(ctx context.Context, commit string) (failed []Check, err error) {
	statuses, err := h.api.List(ctx, pathOf("commits", commit, "status"), "statuses")
	for _, status := range statuses {
		if state := cmp.Or(status.Get("state").Str, status.Get("status").Str); state == "failure" || state == "error" {
			failed = append(failed, Check{
				Key: fmt.Sprint("status:", commit, ":", status.Get("id").Int()), Name: status.Get("context").Str,
				Summary: status.Get("description").Str + "\n" + status.Get("target_url").Str, commit: commit,
			})
		}
	}
	return failed, err
}

var stampOfLine = pattern.New(`(?m)^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z `)

// jobLog ends at the last error, since the job's cleaning up follows that.
func (h hub) jobLog(ctx context.Context, job int64) string {
	log := h.api.text(ctx, pathOf("actions", "jobs", job, "logs"))
	if at := strings.LastIndex(log, "##[error]"); at >= 0 {
		line, _, _ := strings.Cut(log[at:], "\n")
		log = log[:at] + line
	}
	return stampOfLine().ReplaceAllString(log, "")
}
