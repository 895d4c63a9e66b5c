package controlplane

import (
	"context"
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// oneProcess is a fake runtime in which every component is the process of that ID, or down if it is 0.
type oneProcess struct {
	staticpod.Runtime
	pid int
}

func (p oneProcess) Containers(context.Context, string, string, string) ([]cri.Container, error) {
	return []cri.Container{{Running: p.pid != 0}}, nil
}

func (p oneProcess) Inspect(context.Context, string) (cri.Details, error) {
	return cri.Details{PID: p.pid}, nil
}

// processWith starts a process that has an argument on its command line until the test ends.
func processWith(t *testing.T, arg string) int {
	cmd := exec.Command("sh", "-c", "echo; read -r _", "sh", arg)
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = in.Close(), cmd.Wait() })
	_, err = out.Read(make([]byte, 1))
	require.NoError(t, err)
	return cmd.Process.Pid
}

// apiServerWith returns the manifests of a node whose API server is at 192.0.2.2:8443.
func apiServerWith(t *testing.T, args string) staticpod.Set {
	m, err := staticpod.Parse("test", fmt.Appendf(nil, `
apiVersion: v1
kind: Pod
metadata: {name: kube-apiserver, annotations: {%s: '192.0.2.2:8443'}}
spec: {containers: [{name: kube-apiserver, image: 'kube-apiserver:v1.34.3', args: [%s]}]}`, staticpod.EndpointAnnotation, args))
	require.NoError(t, err)
	return staticpod.Set{staticpod.APIServer: m}
}

func nodeWith(t *testing.T, args string, stored *config.Document) *Node {
	return &Node{Stored: stored, Machine: &Machine{Host: &node.Host{Name: "cp2", APIEndpoint: "192.0.2.2:8443"}, Present: apiServerWith(t, args)}}
}

func TestWhatCountsAsDrift(t *testing.T) {
	configured := func(value string) config.File {
		if value == "" {
			return parsed(t, clusterHeader)
		}
		return parsed(t, clusterHeader+fmt.Sprintf("apiServer: {extraArgs: [{name: f, value: %q}]}", value))
	}
	for name, c := range map[string]struct {
		inventory, file, configMap, manifest, process string
		handEdit, drifts                              bool
	}{
		"all agree":                      {inventory: "a", file: "a", configMap: "a", manifest: "a", process: "a"},
		"only the inventory has changed": {inventory: "b", file: "a", configMap: "a", manifest: "a"},
		"another spelling":               {inventory: "5s", file: "1m", configMap: "60s", manifest: "1m0s"},
		"kubeadm's own flag changes":     {inventory: "b", manifest: "a"},
		"a patch overrides the flag":     {inventory: "b", configMap: "a", manifest: "b"},
		"another host's address":         {inventory: "192.0.2.2", file: "192.0.2.2", configMap: "192.0.2.1", manifest: "192.0.2.2"},
		"the kubelet expands a variable": {inventory: "$(A)", manifest: "$(A)", process: "a"},
		"the manifest lags":              {inventory: "b", configMap: "b", manifest: "a", drifts: true},
		"the file lags":                  {inventory: "b", file: "a", configMap: "b", manifest: "b", drifts: true},
		"the process lags":               {inventory: "b", configMap: "b", manifest: "b", process: "a", drifts: true},
		"a hand edit":                    {inventory: "b", manifest: "a", handEdit: true, drifts: true},
	} {
		t.Run(name, func(t *testing.T) {
			n := nodeWith(t, "--f="+c.manifest, configured(c.configMap)[0])
			d := &Desired{Local: configured(c.inventory), overlay: &overlay.Overlay{Outcome: &inventory.Outcome{Wants: inventory.Wants{Identity: inventory.Identity{Address: "192.0.2.2"}}}}}
			want := Drift{Component: staticpod.APIServer, Flag: "f", Inventory: c.inventory, ConfigMap: c.configMap, Manifest: c.manifest}
			var runtime oneProcess
			if c.process != "" {
				runtime.pid, want.Process = processWith(t, "--f="+c.process), &c.process
			}
			if n.Pods = (&staticpod.Pods{Runtime: runtime}); c.file != "" {
				d.presentFile, want.File = configured(c.file), &c.file
			}
			pod := plan.StaticPod{Name: staticpod.APIServer}
			if c.handEdit {
				pod.HandEdits = []config.Change{{Path: "--f"}}
			}
			o := observation(plan.ControlPlane{StaticPods: []plan.StaticPod{pod}})
			o.rendered = apiServerWith(t, "--f="+c.inventory)

			require.NoError(t, n.findDrift(t.Context(), d, o))
			assert.Equal(t, map[bool][]Drift{true: {want}}[c.drifts], o.Drift)
		})
	}
}
