package staticpod

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/host/undo"
)

// fakeReplacement notes which API server each kubelet would find when it starts.
type fakeReplacement struct {
	*fakeKubelet
	// afterwards is what the node's health checks say.
	afterwards error
}

func (f fakeReplacement) start(name string) func(context.Context) error {
	return func(context.Context) error {
		m, err := Read(ParkedPath(f.dir, APIServer))
		if err == nil {
			f.events = append(f.events, name+" kubelet finds "+m.Image())
		}
		return err
	}
}

func (f fakeReplacement) Start(ctx context.Context, around Around) error {
	return errors.Join(around(ctx, f.start("new")), f.afterwards)
}

func (f fakeReplacement) Revert(ctx context.Context, around Around) error {
	return around(ctx, func(ctx context.Context) error {
		for _, component := range Components { // The fake stops a process only when it is asked about it.
			_, _ = f.Containers(ctx, "", "", component)
		}
		return f.start("old")(ctx)
	})
}

func TestANewKubeletSharesTheSwapAndItsWayBack(t *testing.T) {
	for name, c := range map[string]struct {
		tag        string
		afterwards error
		want       []string
	}{
		"healthy":   {"new", nil, []string{"new kubelet finds kube-apiserver:new", "start etcd:old", "start kube-apiserver:new"}},
		"crash":     {"bad", nil, []string{"new kubelet finds kube-apiserver:bad", "start etcd:old", "old kubelet finds kube-apiserver:old", "start etcd:old", "start kube-apiserver:old"}},
		"unhealthy": {"new", errors.New("no DNS"), []string{"new kubelet finds kube-apiserver:new", "start etcd:old", "start kube-apiserver:new", "old kubelet finds kube-apiserver:old", "start etcd:old", "start kube-apiserver:old"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			pods, kubelet, next := newNode(t, map[string]string{APIServer: c.tag})
			pods.Kubelet = fakeReplacement{kubelet, c.afterwards}
			err := pods.Swap(t.Context(), next, nil)
			require.Equal(t, name != "healthy", undo.IsDone(err), "%s: %v", name, err)
			assert.Equal(t, c.want, slices.DeleteFunc(kubelet.events, func(event string) bool { return !slices.Contains(c.want, event) }), name)
			assert.Empty(t, Parked(pods.Dir))
		})
	}
}

func TestWhichAddressesLeadToTheNodesOwnAPIServer(t *testing.T) {
	for _, c := range []struct {
		server, bound string
		want          bool
	}{
		{"https://127.0.0.1:6443", "::", true}, {"https://localhost:6443", "", true}, {"https://[::1]:6443", "0.0.0.0", true}, {"https://192.0.2.1:6443", "192.0.2.1", true},
		{"https://127.0.0.1:6443", "192.0.2.1", false}, {"https://127.0.0.1:8443", "::", false}, {"https://192.0.2.9:6443", "::", false}, {"https://api.example:6443", "", false},
	} {
		m, err := Parse(APIServer, fmt.Appendf(nil, `--- {apiVersion: v1, kind: Pod, metadata: {name: kube-apiserver, annotations: {%q: "192.0.2.1:6443"}},
			spec: {containers: [{name: kube-apiserver, args: ["--bind-address=%s"]}]}}`, EndpointAnnotation, c.bound))
		require.NoError(t, err)
		assert.Equal(t, c.want, m.Serves(c.server), c)
	}
}
