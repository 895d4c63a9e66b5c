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
	var desired inventory.Host
	require.Error(t, unseal("another", sealed, &desired))
	require.NoError(t, unseal("key", sealed, &desired))
	assert.Equal(t, []string{"hunter2"}, desired.Secrets)
}
