package records

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

// Orders returns what starts the ids of the orders that this project gives a fleet.
// No other clone has the same, nor a copy of this one, so each can delete the refs that it has left.
func (p Private) Orders() (string, error) {
	stored := struct {
		Version int    `json:"version"`
		Seed    string `json:"seed"`
	}{Version, rand.Text()}
	file := filepath.Join(p.Dir, "fleet.json")
	err := ReadJSON(file, &stored)
	if errors.Is(err, fs.ErrNotExist) {
		err = WriteJSON(file, stored, PowerLoss)
	}
	return fmt.Sprintf("%.6x/", sha256.Sum256([]byte(stored.Seed+p.Dir))), err
}
