package loop

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// warnOfList names what the user may expect the run to act on, and it won't.
func (r *Run) warnOfList(list *tasks.List) {
	if message := r.passedOver(list); message != "" {
		r.Warn("%s", message)
	}
	for i := range list.Tasks {
		if list.Tasks[i].State == tasks.Open {
			r.warnOfUnrun(&list.Tasks[i])
		}
	}
}

// warnOfUnrun names the lines of a task that look as if the loop would act on them.
func (r *Run) warnOfUnrun(task *tasks.Task) {
	for _, label := range task.Misspelt {
		r.WarnInReport("nothing acts on %q in task %s; write a check as `Verify: COMMAND` and a dependency as `Depends on: ID`, or use the fields verify and depends_on", label, task.ID)
	}
	for _, sentence := range task.Sentences {
		r.WarnOnce("the Verify line %q is a sentence, so it is given to the agent as a criterion and is not run; put a command in backticks", quote.Line(sentence, 200))
	}
}

// namePassedOver adds the open boxes that are not tasks to the run's ending.
func (r *Run) namePassedOver(end *records.Ending) *records.Ending {
	list, _ := r.project.readList(r.project.listFile(r.opening.Settings))
	message := r.passedOver(cmp.Or(list, r.opening.List))
	if message == "" {
		return end
	}
	r.Warn("%s", message)
	end.Message = strings.TrimPrefix(end.Message+"; "+message, "; ")
	if end.Reason == protocol.ReasonComplete {
		end.Detail = cmp.Or(end.Detail, "boxes_passed_over")
	}
	return end
}

func (r *Run) passedOver(list *tasks.List) string {
	var boxes []string
	verified := r.memory.DoneTitles()
	for _, box := range list.PassedOver() {
		if !verified[box.Under] { // an agent was given those as the task's criteria
			boxes = append(boxes, fmt.Sprintf("%q (line %d)", quote.Line(box.Text, 80), box.Line))
		}
	}
	if len(boxes) == 0 {
		return ""
	}
	cure := "move it to the list that holds the other tasks"
	if list.Format.Syntax() == tasks.Markdown {
		cure = "write it as `- [ ] title` beside the other tasks"
	}
	return fmt.Sprintf("%s has open boxes that are not tasks, and are passed over: %s; to have one done, %s", filepath.Base(list.Path), quote.List(boxes), cure)
}
