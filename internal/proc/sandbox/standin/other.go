//go:build !linux

package standin

import "errors"

// A Set holds nothing, since only Linux has a sandbox.
type Set struct{}

// Hold fails.
func (*Set) Hold([]Place) error { return errors.ErrUnsupported }

// Insure fails.
func (*Set) Insure() error { return errors.ErrUnsupported }

// Release does nothing.
func (*Set) Release() {}

// RemoveAbandoned does nothing.
func RemoveAbandoned([]string) {}
