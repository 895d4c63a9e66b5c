package topology

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestComplete(t *testing.T) {
	got, err := Spec{Workers: 2, To: "v1.34.3"}.Complete()
	require.NoError(t, err)
	assert.Equal(t, Default(), got)

	for want, spec := range map[string]Spec{
		"is not one of":   {Layout: "k3s"},
		"0 to 9 workers":  {Workers: 10},
		"from:":           {From: "1.33"},
		"to:":             {To: "latest"},
		"older than 1.24": {From: "1.23.6"},
		"IPv6 needs":      {IPv6: true},
	} {
		_, err := spec.Complete()
		assert.ErrorContains(t, err, want)
	}
}

func TestNodes(t *testing.T) {
	assert.Equal(t, []Node{
		{Name: "cp1", IP: "10.77.0.11", ControlPlane: true},
		{Name: "w1", IP: "10.77.0.21", Worker: true},
	}, Spec{Layout: Kubespray, ControlPlanes: 1, Workers: 1}.Nodes())
	assert.Equal(t, []Node{
		{Name: "cp1", IP: "10.77.0.11", ControlPlane: true, Worker: true},
	}, Spec{Layout: Kubeadm, ControlPlanes: 1}.Nodes())
}
