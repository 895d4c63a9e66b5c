//go:build lab

package lab_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/tests/lab"
)

type fixture struct{ *lab.Cluster }

func (f fixture) sh(t *testing.T, node, script string) string {
	t.Helper()
	out, err := f.Exec(t.Context(), node, "bash", "-e", "-o", "pipefail", "-c", script)
	require.NoError(t, err)
	return strings.TrimSpace(out)
}

func (f fixture) healthy(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	require.NoError(t, f.WaitHealthy(ctx))
}

// watch reports what happened during act.
func (f fixture) watch(t *testing.T, act func()) lab.Report {
	t.Helper()
	w, err := f.Watch(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = w.Stop() })
	act()
	report, err := w.Stop()
	require.NoError(t, err)
	t.Log(report)
	return report
}

// TestCluster runs on the layout that LAB_LAYOUT names, by default Kubespray's.
func TestCluster(t *testing.T) {
	spec := lab.DefaultSpec()
	spec.Layout = lab.Layout(os.Getenv("LAB_LAYOUT"))
	c, err := lab.Start(t.Context(), spec, t.Logf)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, c.Close())
		_, err := lab.Attach()
		assert.ErrorIs(t, err, lab.ErrNotRunning)
		assert.NoDirExists(t, c.Inventory())
	})
	f := fixture{c}
	t.Run("a fresh cluster is quiet", f.quiet)
	t.Run("the network works and is closed", f.network)
	t.Run("the target version is served, not preloaded", f.served)
	t.Run("the watcher sees deleted pods", f.deletedPods)
	t.Run("the watcher sees a newer kubelet", f.newerKubelet)
	t.Run("the watcher sees two API servers die", f.deadAPIServers)
	t.Run("a node reboots", f.reboot)
}

func (f fixture) quiet(t *testing.T) {
	_, err := lab.Start(t.Context(), f.Spec, nil)
	require.ErrorIs(t, err, lab.ErrBusy)

	report := f.watch(t, func() {
		f.sh(t, "w1", "for i in 1 2 3; do kubelet --version; done")
		time.Sleep(15 * time.Second)
	})
	assert.Equal(t, lab.Report{MinWebReady: 3}, report)

	for _, program := range lab.Programs {
		args, err := f.CommandLine("cp2", program)
		require.NoError(t, err)
		assert.True(t, strings.HasSuffix(args[0], program), args)
	}
}

func (f fixture) network(t *testing.T) {
	dns := f.sh(t, "cp1", "kubectl -n kube-system get service -l k8s-app=kube-dns -o 'jsonpath={..clusterIP}'")
	web := f.sh(t, "cp1", "kubectl get service web -o 'jsonpath={..clusterIP}'")
	assert.Contains(t, f.sh(t, "w1", "busybox nslookup -type=a web.default.svc.cluster.local "+dns), web)
	assert.Equal(t, "web", f.sh(t, "cp3", "curl -fsS -m 10 "+web))

	routes, err := f.Hub(t.Context(), "cat", "/proc/net/route").Output()
	require.NoError(t, err)
	assert.Contains(t, string(routes), "hub0")
	assert.NotRegexp(t, `(?m)^\S+\s+00000000\s`, string(routes), "the hub has a default route")
}

func (f fixture) served(t *testing.T) {
	assert.NotContains(t, f.sh(t, "cp1", "ctr -n k8s.io images list -q"), f.Spec.To)
	f.sh(t, "w2", "ctr -n k8s.io images pull --hosts-dir /etc/containerd/certs.d registry.k8s.io/kube-proxy:v"+f.Spec.To)

	client := http.Client{Transport: &http.Transport{DialContext: f.Dial}}
	resp, err := client.Head(f.releaseURL("kubeadm"))
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	assert.Equal(t, http.StatusOK, resp.StatusCode)
}

func (f fixture) releaseURL(program string) string {
	return fmt.Sprintf("%s/release/v%s/bin/linux/amd64/%s", lab.BaseURL, f.Spec.To, program)
}

func (f fixture) deletedPods(t *testing.T) {
	report := f.watch(t, func() {
		f.sh(t, "cp1", "kubectl delete pods -l app=web")
		f.healthy(t)
	})
	assert.Less(t, report.MinWebReady, 2)
}

func (f fixture) newerKubelet(t *testing.T) {
	report := f.watch(t, func() {
		f.sh(t, "w1", fmt.Sprintf(`kubelet=$(command -v kubelet)
			curl -fsS -o /root/kubelet %[1]s
			echo "$(curl -fsS %[1]s.sha256)  /root/kubelet" | sha256sum --check
			mv $kubelet $kubelet.old; install /root/kubelet $kubelet; systemctl restart kubelet; sleep 2
			mv $kubelet.old $kubelet; systemctl restart kubelet; sleep 2`, f.releaseURL("kubelet")))
	})
	assert.Equal(t, 2, report.Starts("w1", lab.Kubelet))
	require.Len(t, report.Skews, 3, "one for each API server")
	assert.Equal(t, f.Spec.To, report.Skews[0].KubeletVersion)
	assert.False(t, report.Skews[0].Until.IsZero())
}

func (f fixture) deadAPIServers(t *testing.T) {
	report := f.watch(t, func() {
		for _, node := range []string{"cp1", "cp2"} {
			p, err := f.Process(node, lab.APIServer)
			require.NoError(t, err)
			f.sh(t, node, fmt.Sprint("kill -KILL ", p.PID))
		}
		f.healthy(t)
	})
	assert.GreaterOrEqual(t, report.MaxAPIServersDown, 2)
	assert.Equal(t, []int{1, 1, 0}, []int{report.Starts("cp1", lab.APIServer), report.Starts("cp2", lab.APIServer), report.Starts("cp3", lab.APIServer)})
}

func (f fixture) reboot(t *testing.T) {
	report := f.watch(t, func() {
		f.sh(t, "w2", "touch /run/before-reboot; systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot --force")
		require.Eventually(t, func() bool {
			_, marker := f.Exec(t.Context(), "w2", "test", "!", "-e", "/run/before-reboot")
			_, err := f.Process("w2", lab.Proxy)
			return marker == nil && err == nil
		}, 3*time.Minute, time.Second)
		f.healthy(t)
	})
	assert.Equal(t, 1, report.Starts("w2", lab.Proxy))
	for _, ip := range strings.Fields(f.sh(t, "cp1", "kubectl get pods -l app=web -o 'jsonpath={..podIP}'")) {
		assert.Equal(t, "web", f.sh(t, "w2", "curl -fsS -m 10 "+ip+":8080"))
	}
}
