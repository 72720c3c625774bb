package protocol

// A PullRequestState is where a pull request stood when it was last looked at.
type PullRequestState string

// The states of a pull request.
const (
	PullRequestOpen   PullRequestState = "open"
	PullRequestMerged PullRequestState = "merged"
	PullRequestClosed PullRequestState = "closed"
)

// A PullRequest has one task's work on a forge.
type PullRequest struct {
	Number int              `json:"number"`
	URL    string           `json:"url"`
	Branch string           `json:"branch"`
	Base   string           `json:"base"` // another task's branch, if it is stacked on that
	Draft  bool             `json:"draft"`
	State  PullRequestState `json:"state"`
}

// PublishParams are the params of tasks/publish. With neither id, it is for the latest run that finished a task.
type PublishParams struct {
	SessionParams
	TaskID string `json:"taskId,omitempty"`
	RunID  string `json:"runId,omitempty"`
	Title  string `json:"title,omitempty"` // with TaskID, as in [TaskParams]
}

// PublishResult is the reply to tasks/publish, in the order in which the tasks were finished.
type PublishResult struct {
	Tasks []Publication `json:"tasks"`
}

// A Publication says what became of one task. With no pull request and no problem, the base has its work already.
type Publication struct {
	TaskName
	PullRequest *PullRequest `json:"pullRequest"`
	Opened      bool         `json:"opened"` // by this request
	Problem     string       `json:"problem,omitempty"`
}
