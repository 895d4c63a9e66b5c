package controlplane

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

func TestASwapThatIsRefusedAtOnceCanBeUndone(t *testing.T) {
	etcd, err := staticpod.Parse("test", []byte(`--- {apiVersion: v1, kind: Pod, metadata: {name: etcd}, spec: {volumes: [{name: d, hostPath: {path: `+t.TempDir()+`}}],
		containers: [{name: etcd, image: etcd, args: [--data-dir=/d], volumeMounts: [{name: d, mountPath: /d}]}]}}`))
	require.NoError(t, err)
	r := newRun(t, "true")
	r.Pods, r.observed.rendered = &staticpod.Pods{Dir: t.TempDir()}, staticpod.Set{staticpod.Etcd: etcd}
	r.steps = []plan.Step{{Action: plan.Restart, Subject: staticpod.Etcd}}
	require.Error(t, r.swapOnce(t.Context()), "the data directory is empty")
	assert.False(t, r.swapped, "Carry would keep the uploads and files")
}
