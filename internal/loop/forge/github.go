package forge

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tidwall/gjson"
)

type github struct{ hub }

func (g github) Comments(ctx context.Context, number int) ([]Comment, error) {
	items, err := g.api.List(ctx, pathOf("pulls", number, "comments"), "")
	if err != nil {
		return nil, err
	}
	byReview := map[int64][]Comment{}
	for _, item := range items {
		comment, review := hubComment("line", item), item.Get("pull_request_review_id").Int()
		comment.Line = int(cmp.Or(item.Get("line").Int(), item.Get("original_line").Int()))
		byReview[review] = append(byReview[review], comment)
	}
	return g.comments(ctx, number, func(review gjson.Result) ([]Comment, error) { return byReview[review.Get("id").Int()], nil })
}

func (g github) FailedChecks(ctx context.Context, pull Pull) ([]Check, error) {
	failed, err := g.failedStatuses(ctx, pull.Commit)
	if err != nil {
		return nil, err
	}
	runs, err := g.api.List(ctx, pathOf("commits", pull.Commit, "check-runs"), "check_runs")
	for _, run := range runs {
		if conclusion := run.Get("conclusion").Str; conclusion != "failure" && conclusion != "timed_out" {
			continue
		}
		output := run.Get("output")
		check := Check{
			Key: fmt.Sprint("check:", run.Get("id").Int()), Name: run.Get("name").Str,
			Summary: output.Get("title").Str + "\n" + output.Get("summary").Str + "\n" + output.Get("text").Str,
		}
		if run.Get("app.slug").Str == "github-actions" {
			check.job = run.Get("id").Int()
		}
		failed = append(failed, check)
	}
	return failed, err
}

func (g github) Log(ctx context.Context, check Check) string {
	if check.job == 0 {
		return ""
	}
	return g.jobLog(ctx, check.job)
}
