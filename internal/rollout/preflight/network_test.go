package preflight

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestANetworkPluginIsJudgedByTheTarget(t *testing.T) {
	judge := func(plugin int, image string) string {
		return networkPlugins[plugin].judge(cri.TagVersion(image), version.MustParse("1.34.3"))
	}
	assert.Regexp(t, "^Calico v3.29.1 was not tested with Kubernetes v1.34.3.*calico_version.*--tags network", judge(0, "calico/node:v3.29.1"))
	assert.Contains(t, judge(0, "calico/node:v3.20.0"), "was not tested")
	assert.Contains(t, judge(1, "cilium:v1.18.2@sha256:aa"), "cilium_version")
	assert.Empty(t, judge(0, "calico/node:v3.30.0")+judge(0, "calico/node:v3.40.0")+judge(0, "calico/node:latest")+judge(2, "flannel:v0.22.0"))
}
