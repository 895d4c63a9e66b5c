package kubelet

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/host/envfile"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

func tree(t *testing.T, text string) (value any) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o700))
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func sources(t *testing.T, settings string, flags ...string) kubeletconf.Sources {
	return kubeletconf.Sources{
		CommandLine: kubeletconf.CommandLine{Unit: envfile.Unit{Args: flags}},
		Documents:   []kubeletconf.Document{{Tree: tree(t, settings)}},
	}
}

// fakeCluster returns the machine node1, whose API server is a fake that gives these answers by path.
func fakeCluster(t *testing.T, answers map[string]string) (*controlplane.Machine, *kube.Client) {
	trees := map[string]any{"/readyz": "ok", "/api": "ok"}
	for path, text := range answers {
		trees[path] = tree(t, text)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer := trees[r.URL.Path]; answer != nil {
			_ = json.NewEncoder(w).Encode(answer)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	write(t, kubeconfig, fmt.Sprintf("apiVersion: v1\nkind: Config\ncurrent-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: %q}}]", server.URL))
	client, err := kube.Connect(kubeconfig)
	require.NoError(t, err)
	return &controlplane.Machine{
		Options: controlplane.Options{Kubeconfig: kubeconfig, Timeout: time.Minute},
		Host:    &node.Host{Name: "node1"}, State: node.State(t.TempDir()), Pods: &staticpod.Pods{Dir: t.TempDir()},
	}, client
}

// fakeSystemd is a fake systemctl and journalctl, for injecting faults, and a directory with the files "kubelet" and
// "config". The kubelet exits at once while either holds the word "bad". Otherwise the test's process stands in for it.
type fakeSystemd string

func newFakeSystemd(t *testing.T) fakeSystemd {
	s := fakeSystemd(t.TempDir())
	write(t, s.path("systemctl"), fmt.Sprintf(`#!/bin/sh
cd %q
case $1 in
restart) echo $(cat kubelet config) >>starts ;;
show)
	echo 'ExecStart={ path=/kubelet ; argv[]=/kubelet ; ignore_errors=no }'
	if grep -q bad kubelet config; then echo MainPID=0; else echo MainPID=%d; fi
esac`, s, os.Getpid()))
	write(t, s.path("journalctl"), "#!/bin/sh\necho 'Error: earlier'; echo 'Error: it is bad'; echo Usage:; seq 20")
	write(t, s.path("kubelet"), "old\n")
	write(t, s.path("config"), "old\n")
	write(t, s.path("starts"), "")
	t.Setenv("PATH", string(s)+":"+os.Getenv("PATH"))
	return s
}

func (s fakeSystemd) path(name string) string { return filepath.Join(string(s), name) }

// starts returns what the two files held at each start.
func (s fakeSystemd) starts(t *testing.T) []string {
	return strings.FieldsFunc(read(t, s.path("starts")), func(r rune) bool { return r == '\n' })
}
