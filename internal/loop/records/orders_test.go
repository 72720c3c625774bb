package records

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProjectKeepsThePrefixOfItsOrders(t *testing.T) {
	p := Private{Dir: t.TempDir()}
	first, err := p.Orders()
	require.NoError(t, err)
	again, _ := p.Orders()
	assert.Equal(t, first, again)

	sample, err := os.ReadFile("testdata/fleet-v1.json")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(p.Dir, "fleet.json"), sample, 0o600))
	stored, _ := p.Orders()
	assert.Equal(t, fmt.Sprintf("%.6x/", sha256.Sum256([]byte("MFRGGZDFMZTWQ2LKNNWG23TPOA"+p.Dir))), stored)
}
