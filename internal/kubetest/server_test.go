package kubetest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

func TestServerIsSharedAndEnforcesRBAC(t *testing.T) {
	server := Start(t)
	assert.Same(t, server, Start(t))

	var running struct{ GitVersion string }
	require.NoError(t, server.Client.Get(t.Context(), "/version", &running))
	assert.Contains(t, running.GitVersion, Version)

	stranger, err := kube.Connect(server.KubeconfigFor(t, "stranger", "strangers"))
	require.NoError(t, err)
	err = stranger.Get(t.Context(), "/api/v1/nodes", nil)
	assert.True(t, apierrors.IsForbidden(err), "got %v", err)
}
