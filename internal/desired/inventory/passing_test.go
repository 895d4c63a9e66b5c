package inventory

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestWithheldSettingsKeepTheirPresentValues(t *testing.T) {
	site := newSite(t, true)
	wanted := variables(t, `{kube_feature_gates: [Old=true, New=true], kube_kubeadm_apiserver_extra_args: {v: 4, new-flag: x, request-timeout: forever},
		kube_apiserver_enable_admission_plugins: [NewPlugin], kubelet_config_extra_args: {newField: 1}}`)
	state := func() string {
		return fmt.Sprint(site.get(apiFlag("feature-gates")), site.get(apiFlag("v")), site.get(apiFlag("new-flag")), site.get(apiFlag("request-timeout")),
			site.get(apiFlag("enable-admission-plugins")) != nil, site.get(at(Kubelet, "featureGates")), site.get(at(Kubelet, "newField")))
	}
	site.Withheld = []string{"New", "--new-flag", "--request-timeout", "NewPlugin", "newField"}
	site.run(wanted)
	assert.Equal(t, "[Old=true] [4] <nil> [1m0s] false map[Old:true] <nil>", state())
	site.Withheld = nil
	site.run(wanted)
	assert.Equal(t, "[Old=true,New=true] [4] [x] [forever] true map[New:true Old:true] 1", state())
}

func TestAPinnedEtcdWalksWithKubeadm(t *testing.T) {
	for kubernetes, want := range map[string]string{"1.33.4": "v3.5.21", "1.34.3": "v3.6.11", "1.36.8": "v3.6.11", "1.37.3": "v3.7.0"} {
		site := newSite(t, true)
		site.Version, site.Passing = version.MustParse(kubernetes), true
		site.run(Overlay{"etcd_version": "3.7.0"})
		assert.Equal(t, want, site.get(at(Cluster, "etcd.local.imageTag")), kubernetes)
	}
}

func TestASpelledOutAddressFollowsTheHop(t *testing.T) {
	final, hop := version.MustParse("1.34.3"), version.MustParse("1.32.9")
	host := Host{Wants: Wants{Version: final}, Via: []Wants{{Version: hop, Passing: true}}}
	host.Downloads = Downloads{KubeadmURL: "http://10.1.34.5/v1.34.3/kubeadm", KubeadmChecksum: "of the last"}
	assert.Equal(t, Downloads{KubeadmURL: "http://10.1.34.5/v1.32.9/kubeadm"}, host.At(hop).Downloads)
	assert.Equal(t, host, host.At(final))
}
