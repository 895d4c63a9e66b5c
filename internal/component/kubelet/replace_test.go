package kubelet

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/pkg/version"
)

var leaseRenewed = time.Now().Add(time.Hour)

// upgrader is about to write a kubelet's file, unless text is "". The Node reports v1.33.4 whatever happens.
func upgrader(t *testing.T, text, ready string) (*Upgrader, fakeSystemd) {
	systemd := newFakeSystemd(t)
	machine, client := fakeCluster(t, map[string]string{
		"/version":            "gitVersion: v1.33.4",
		"/api/v1/nodes/node1": fmt.Sprintf("status: {nodeInfo: {kubeletVersion: v1.33.4}, conditions: [{type: DiskPressure, status: 'False'}, {type: Ready, status: %q, message: no network}]}", ready),
		"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/node1": fmt.Sprintf("spec: {renewTime: %q}", leaseRenewed.Format("2006-01-02T15:04:05.000000Z07:00")),
	})
	settings := sources(t, "{}", "--root-dir="+t.TempDir())
	u := &Upgrader{Machine: machine, client: client, target: version.MustParse("1.33.4"), edit: &overlay.KubeletEdit{Present: settings, Wanted: settings}}
	if u.written.BackUp = machine.State.BackUp; text != "" {
		u.edit.Files = []overlay.File{{Path: systemd.path("config"), Content: []byte(text)}}
	}
	return u, systemd
}

func TestRejectedSettingsAreTakenBack(t *testing.T) {
	u, systemd := upgrader(t, "bad", "True")
	assert.EqualError(t, u.restart(t.Context()), "the kubelet exited: Error: it is bad\n"+
		"The kubelet runs with its earlier settings again and the node is Ready. Correct the new settings and run again")
	assert.Equal(t, []string{"old bad", "old old"}, systemd.starts(t))
}

func TestAKubeletThatFailsEitherWayIsNotCalledReady(t *testing.T) {
	u, systemd := upgrader(t, "new", "True")
	write(t, systemd.path("kubelet"), "bad\n")
	assert.ErrorContains(t, u.restart(t.Context()), "Going back to the earlier settings failed too (copies are in "+u.State.BackupDir())
	assert.Equal(t, []string{"bad new", "bad old"}, systemd.starts(t))
	assert.Equal(t, "old\n", read(t, u.State.BackupDir()+"/config"))
}

func TestWithNothingWrittenThereIsNoSecondStart(t *testing.T) {
	u, systemd := upgrader(t, "", "True")
	write(t, systemd.path("config"), "bad")
	assert.EqualError(t, u.restart(t.Context()), "the kubelet exited: Error: it is bad")
	assert.Equal(t, []string{"old bad"}, systemd.starts(t))
}

func TestAFileThatCannotBeWrittenRestartsNothing(t *testing.T) {
	u, systemd := upgrader(t, "new", "True")
	u.edit.Files = append(u.edit.Files, overlay.File{Path: systemd.path("kubelet/under-a-file"), Content: []byte("new")})
	assert.ErrorContains(t, u.restart(t.Context()), "under-a-file")
	assert.Empty(t, systemd.starts(t))
	assert.Equal(t, "old\n", read(t, systemd.path("config")))
}

func TestGoingBackRestoresTheBinaryAndItsSettings(t *testing.T) {
	u, systemd := upgrader(t, "new", "True")
	earlier := fallback{path: systemd.path("previous"), version: u.target, installed: binaries.Binary{Path: systemd.path("kubelet")}}
	u.target = version.MustParse("1.34.3")
	write(t, earlier.path, "old\n")
	write(t, earlier.installed.Path, "bad\n")
	assert.NoError(t, u.configure())

	assert.EqualError(t, (&replacement{Upgrader: u, earlier: earlier}).rollBack(t.Context(), errors.New("it failed")),
		"it failed\nThe node runs kubelet v1.33.4 again and is Ready. Remove the cause and run again")
	assert.Equal(t, []string{"old old"}, systemd.starts(t))
}

func TestTheEarlierKubeletsReportsDoNotCount(t *testing.T) {
	u, _ := upgrader(t, "", "False")
	u.Timeout = 500 * time.Millisecond
	assert.ErrorContains(t, AwaitHeartbeat(t.Context(), u.client, u.Host.Name, leaseRenewed.Add(time.Minute), u.Timeout), "the kubelet has not renewed its lease since it started")
	assert.ErrorContains(t, u.awaitNode(t.Context(), version.MustParse("1.34.3"), nil, nil), "it reports kubelet v1.33.4")
	assert.ErrorContains(t, u.awaitNode(t.Context(), u.target, nil, nil), "it is not Ready: no network")
}

func TestAKubeletDoesNotGetAheadOfItsAPIServer(t *testing.T) {
	u, _ := upgrader(t, "", "True")
	assert.NoError(t, u.awaitControlPlane(t.Context()))
	u.target = version.MustParse("1.34.3")
	assert.ErrorContains(t, u.awaitControlPlane(t.Context()), "is at v1.33.4, so the kubelet cannot go to v1.34.3 yet")
}
