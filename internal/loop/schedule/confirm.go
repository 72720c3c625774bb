package schedule

import "github.com/harnessd/harness/protocol"

// Confirm refuses an id that is no longer that of the task with the title, as after an edit that has renumbered the list.
// With no title it checks nothing.
func (b Board) Confirm(id, title string) error {
	if title == "" {
		return nil
	}
	i, err := b.Find(id)
	if err != nil {
		return err
	}
	// A client got the title through JSON, which replaces invalid bytes as this conversion does.
	if now := b.List.Tasks[i].Title; string([]rune(now)) != string([]rune(title)) {
		return protocol.Errorf(protocol.ErrInvalidParams,
			"taskId: nothing was done, since the list has changed and task %s is now %.80q; look at the task again", id, now)
	}
	return nil
}
