package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/text/pattern"
)

// ErrWithdrawn says that an order's ref is gone, or is somebody else's.
var ErrWithdrawn = errors.New("the order has been withdrawn")

// A Post carries parcels between a clone and the remote.
type Post struct {
	Repo   *git.Repo
	Remote string
}

// Send puts a parcel on its order's ref if that stands at was, and returns its commit even if that may have failed.
func (p Post) Send(ctx context.Context, id string, parcel Parcel, was string) (string, error) {
	parcel.Version = Version
	data, err := json.Marshal(parcel)
	if err != nil {
		return "", err
	}
	commit, err := p.Repo.Wrap(data, parcel.Work, was)
	if err != nil {
		return "", err
	}
	return commit, p.Repo.SwapRef(ctx, p.Remote, RefPrefix+id, commit, was)
}

// Tip returns where an order's ref stands.
func (p Post) Tip(ctx context.Context, id string) (string, error) {
	tips, err := p.Repo.RemoteRefs(ctx, p.Remote, RefPrefix+id)
	if err == nil && tips[RefPrefix+id] == "" {
		err = ErrWithdrawn
	}
	return tips[RefPrefix+id], err
}

// Get returns an order's parcel at a commit, or its latest if that is empty.
func (p Post) Get(ctx context.Context, id, commit string) (parcel Parcel, tip string, err error) {
	if commit == "" {
		if commit, err = p.Tip(ctx, id); err != nil {
			return parcel, "", err
		}
	}
	data, err := p.fetch(ctx, id, commit)
	if err == nil {
		parcel, err = ParseParcel(data)
	}
	return parcel, commit, err
}

func (p Post) fetch(ctx context.Context, id, commit string) ([]byte, error) {
	if err := p.Repo.FetchRef(ctx, p.Remote, RefPrefix+id); err != nil {
		if _, gone := p.Tip(ctx, id); errors.Is(gone, ErrWithdrawn) {
			err = gone
		}
		return nil, err
	}
	return p.Repo.Unwrap(commit)
}

// Close returns the last parcel of an order whose end the server has not seen. It also moves the ref, so that every later push
// of the worker's fails, and the worker knows what has been counted. Only a report of work that passed is kept: a failure may come from being given up.
func (p Post) Close(ctx context.Context, id string) (Parcel, error) {
	for {
		parcel, tip, err := p.Get(ctx, id, "")
		if err != nil || parcel.Closed {
			return parcel, err
		}
		parcel.Closed = true
		if parcel.Report != nil && !parcel.Report.Result.Stands() {
			parcel.Report = nil
		}
		if _, err := p.Send(ctx, id, parcel, tip); !errors.Is(err, git.ErrMoved) {
			return parcel, err
		}
	}
}

// ParseParcel reads a parcel's file.
func ParseParcel(data []byte) (parcel Parcel, err error) {
	if err := json.Unmarshal(data, &parcel); err != nil {
		return parcel, fmt.Errorf("a parcel is damaged: %w", err)
	}
	if err := CheckVersion("a parcel", parcel.Version); err != nil {
		return parcel, err
	}
	if !commitID().MatchString(parcel.Work) || !commitID().MatchString(parcel.Order.Base) || parcel.Order.Spec.Settings == nil || parcel.Order.Spec.Fleet == nil {
		return parcel, errors.New("a parcel is damaged: it lacks its commits or its settings")
	}
	return parcel, nil
}

var commitID = pattern.New(`^[0-9a-f]{40,64}$`)

// Try finds out whether the remote can be read and pushed to. It changes nothing there.
func (p Post) Try(ctx context.Context) error {
	if _, err := p.Repo.RemoteRefs(ctx, p.Remote, "HEAD"); err != nil {
		return fmt.Errorf("this machine can't read it: %w", err)
	}
	commit, err := p.Repo.Wrap(nil)
	if err == nil {
		err = p.Repo.TryPush(ctx, p.Remote, RefPrefix+"trial", commit)
	}
	if err != nil {
		return fmt.Errorf("this machine can't push to it: %w", err)
	}
	return nil
}

// List returns where the refs stand whose ids start with prefix.
func (p Post) List(ctx context.Context, prefix string) (map[string]string, error) {
	refs, err := p.Repo.RemoteRefs(ctx, p.Remote, RefPrefix+prefix+"*")
	tips := map[string]string{}
	for ref, tip := range refs {
		if id, ours := strings.CutPrefix(ref, RefPrefix); ours {
			tips[id] = tip
		}
	}
	return tips, err
}

// Delete removes refs by their ids.
func (p Post) Delete(ctx context.Context, ids []string) (err error) {
	const most = 200 // which fit on any system's command line
	for some := range slices.Chunk(ids, most) {
		var refs []string
		for _, id := range some {
			refs = append(refs, RefPrefix+id)
		}
		err = errors.Join(err, p.Repo.DeleteRefs(ctx, p.Remote, refs))
	}
	return err
}
