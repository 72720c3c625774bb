package claude

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachByteOfACommandsOutputIsGivenAtMostOnce(t *testing.T) {
	var of tail
	assert.Equal(t, "one\n", of.news("one\n", 4))
	assert.Empty(t, of.news("one\n", 4))
	assert.Equal(t, "twö\n", of.news("ne\ntwö\n", 9))
	assert.Equal(t, "\n[…]\nten\n", of.news("ine\nten\n", 50))
}
