package forge

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

type gitea struct{ hub }

func (g gitea) Create(ctx context.Context, pull Pull) (Pull, error) {
	if pull.Draft {
		pull.Title = "WIP: " + pull.Title
	}
	return g.hub.Create(ctx, pull)
}

func (g gitea) Comments(ctx context.Context, number int) ([]Comment, error) {
	return g.comments(ctx, number, func(review gjson.Result) (lines []Comment, err error) {
		if review.Get("comments_count").Int() == 0 {
			return nil, nil
		}
		items, err := g.api.List(ctx, pathOf("pulls", number, "reviews", review.Get("id").Int(), "comments"), "")
		for _, item := range items {
			comment := hubComment("line", item)
			comment.Line = int(cmp.Or(item.Get("position").Int(), item.Get("original_position").Int()))
			if !item.Get("resolver").IsObject() {
				lines = append(lines, comment)
			}
		}
		return lines, err
	})
}

// CanWrite falls back on what a review says of itself, since Gitea tells only administrators about others' access.
func (g gitea) CanWrite(ctx context.Context, comment Comment) (bool, error) {
	can, err := g.hub.CanWrite(ctx, comment)
	if refusedWith(err, http.StatusForbidden) {
		return comment.official, nil
	}
	return can, err
}

func (g gitea) FailedChecks(ctx context.Context, pull Pull) ([]Check, error) {
	return g.failedStatuses(ctx, pull.Commit)
}

// Log looks among the failed jobs of Gitea Actions, whose statuses are named "WORKFLOW / JOB (EVENT)".
func (g gitea) Log(ctx context.Context, check Check) string {
	if !strings.Contains(check.Summary, "/actions/runs/") {
		return ""
	}
	jobs, _ := g.api.List(ctx, "/actions/jobs?status=failure", "jobs") // before version 1.25 there is no such list
	for _, job := range jobs {
		if job.Get("head_sha").Str == check.commit && strings.Contains(check.Name, "/ "+job.Get("name").Str+" (") {
			return g.jobLog(ctx, job.Get("id").Int())
		}
	}
	return ""
}
