package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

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
	if err := p.Repo.FetchRef(ctx, p.Remote, RefPrefix+id); err != nil {
		if _, gone := p.Tip(ctx, id); errors.Is(gone, ErrWithdrawn) {
			err = gone
		}
		return parcel, "", err
	}
	data, err := p.Repo.Unwrap(commit)
	if err == nil {
		parcel, err = ParseParcel(data)
	}
	return parcel, commit, err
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

// Sweep deletes the refs of the orders whose ids start with prefix, but for those to keep.
func (p Post) Sweep(ctx context.Context, prefix string, keep func(id string) bool) error {
	tips, err := p.Repo.RemoteRefs(ctx, p.Remote, RefPrefix+prefix+"*")
	if err != nil {
		return err
	}
	return p.Repo.DeleteRefs(ctx, p.Remote, slices.DeleteFunc(slices.Sorted(maps.Keys(tips)), func(ref string) bool { return keep(ref[len(RefPrefix):]) }))
}
