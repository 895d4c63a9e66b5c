package inventory

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALikelyTypoIsAWarning(t *testing.T) {
	typos := Overlay{}.Typos([]string{"kube_vesrion", "kubelet_max_pod", "kube_pods_subnet_ipv4", "kubelet_min_pods", "ip7"})
	assert.Equal(t, "[w1: kube_vesrion is not read; did you mean kube_version? [variable] w1: kubelet_max_pod is not read; did you mean kubelet_max_pods? [variable]]", fmt.Sprint(Judge("w1", typos, nil)))
}

func TestATypoThatWouldUndoAVariableIsRefused(t *testing.T) {
	const applied = `{kube_oidc_auth: true, kube_oidc_url: "https://issuer", kube_oidc_client_id: a, kubernetes_audit: true, kubelet_max_pods: 50, kube_feature_gates: [A=true]}`
	for meant, typed := range map[string]string{
		"kube_oidc_auth": "kube_oidc_auht", "kubernetes_audit": "kubernets_audt", "kubelet_max_pods": "Kubelet_max_Pods", "kube_feature_gates": "kube_featuregate",
	} {
		site, overlay := newSite(t, true), variables(t, applied)
		site.run(overlay)
		delete(overlay, meant)
		outcome, err := overlay.Apply(site.Site, nil)
		require.NoError(t, err)
		found := Judge("cp2", overlay.Typos([]string{typed}), outcome.Withdrawn)
		require.Len(t, found, 1, typed)
		assert.True(t, found[0].Blocking, typed)
		assert.Regexp(t, "^"+typed+" looks like a misspelling of "+meant+", which an earlier run applied", found[0].Message)
		assert.Empty(t, Judge("cp2", overlay.Typos([]string{"kube_something_else"}), outcome.Withdrawn), "deleting a variable is allowed")
	}
}
