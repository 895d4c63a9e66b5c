package kubeadm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestCheckFields(t *testing.T) {
	const (
		proxy   = "---\napiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\n"
		kubelet = "---\napiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
		upgrade = "---\napiVersion: kubeadm.k8s.io/v1beta4\nkind: UpgradeConfiguration\n"
		join    = "---\napiVersion: kubeadm.k8s.io/v1beta3\nkind: JoinConfiguration\n"
	)
	eachRelease(t, func(t *testing.T, tool *Tool) {
		check := func(text string, target version.Version) (warnings []string, err error) {
			file, err := config.Parse("test", []byte(text))
			require.NoError(t, err)
			err = tool.CheckFields(t.Context(), "test", file, target, func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) })
			return warnings, err
		}
		warnings, err := check(configuration+proxy+"udpIdleTimeout: 250ms\n"+kubelet+"maxPods: 9\n"+upgrade+"apply: {etcdUpgrade: false}\n", tool.Version)
		require.NoError(t, err)
		assert.Equal(t, tool.Version.Minor() >= 26, len(warnings) == 1, "Kubespray 2.21 writes udpIdleTimeout: %v", warnings)

		mistakes := map[string]string{
			strings.Replace(configuration, "extraArgs", "extraargs", 1):                       "the field apiServer.extraargs of ClusterConfiguration",
			strings.Replace(configuration, "ClusterConfiguration", "Clusterconfiguration", 1): "the kind Clusterconfiguration of kubeadm.k8s.io/v1beta3",
			"apiVersion: kubeadm.k8s.oi/v1beta3\nkind: ClusterConfiguration\n":                "the kind ClusterConfiguration of kubeadm.k8s.oi/v1beta3",
			join + "discovry: {}\n" + kubelet + "maxpods: 9\n":                                "the field discovry of JoinConfiguration or the field maxpods of KubeletConfiguration",
		}
		if tool.release().upgradeConfig {
			mistakes[upgrade+"apply: {etcdupgrade: false}\n"] = "the field apply.etcdupgrade of UpgradeConfiguration"
		}
		for text, want := range mistakes {
			_, err := check(text, tool.Version)
			assert.ErrorContains(t, err, want)
		}

		warnings, err = check(kubelet+"fromTheFuture: 1\n", version.MustParse("1.99.0"))
		require.NoError(t, err)
		assert.Len(t, warnings, 1)
	})
}
