package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
)

func TestADesiredStateCannotBeReadWithoutItsKey(t *testing.T) {
	sealed, err := seal("key", inventory.Host{Secrets: []string{"hunter2"}})
	require.NoError(t, err)
	assert.NotContains(t, string(*sealed.value), "hunter2")
	_, err = unseal("another", *sealed.value)
	require.Error(t, err)
	desired, err := unseal("key", *sealed.value)
	require.NoError(t, err)
	assert.Equal(t, []string{"hunter2"}, desired.Secrets)
}
