package controlplane

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/host/staticpod"
)

func TestTokensInUseStayValid(t *testing.T) {
	spell := strings.NewReplacer("iss=", "--service-account-issuer=", "aud=", "--api-audiences=")
	manifest := func(flags string) *staticpod.Manifest {
		command := `"` + strings.Join(strings.Fields("kube-apiserver "+spell.Replace(flags)), `", "`) + `"`
		m, err := staticpod.Parse("test", []byte("--- {apiVersion: v1, kind: Pod, metadata: {name: kube-apiserver}, spec: {containers: [{name: kube-apiserver, command: ["+command+"]}]}}"))
		require.NoError(t, err)
		return m
	}
	accepts := func(server, issuer *staticpod.Manifest) bool {
		return slices.Contains(server.Values(issuerFlag), issuer.Values(issuerFlag)[0]) && len(without(audiencesOf(issuer), audiencesOf(server))) < len(audiencesOf(issuer))
	}
	for _, c := range []struct{ present, rendered, want string }{
		{"iss=a", "iss=a", "iss=a"},
		{"iss=a", "iss=z", "iss=z iss=a"},
		{"iss=z iss=a", "iss=z", "iss=z"},
		{"iss=a", "iss=a aud=x", "iss=a aud=x,a"},
		{"iss=a aud=x", "iss=a", "iss=a aud=a,x"},
		{"iss=a aud=x,y", "iss=a aud=y", "iss=a aud=y"},
		{"iss=a", "iss=z aud=x", "iss=z iss=a aud=x,a"},
	} {
		present, rendered := manifest(c.present), manifest(c.rendered)
		wanted, err := keepTokens(present, rendered, nil)
		require.NoError(t, err)
		assert.Equal(t, manifest(c.want).Command(), wanted.Command(), c)
		between, err := stillSigningAs(present, wanted)
		require.NoError(t, err)
		assert.True(t, accepts(present, between) && accepts(between, present) && accepts(between, wanted) && accepts(wanted, present), c)
		for _, reached := range []*staticpod.Manifest{between, wanted} {
			again, err := keepTokens(reached, rendered, nil)
			require.NoError(t, err)
			assert.Empty(t, staticpod.Diff(wanted, again), c)
		}
		assert.Equal(t, wanted.Values(issuerFlag)[0] != present.Values(issuerFlag)[0], len(staticpod.Diff(between, wanted)) > 0, "the order counts: %v", c)
		pruned, err := keepTokens(wanted, rendered, []string{"a", "x"})
		require.NoError(t, err)
		assert.Empty(t, staticpod.Diff(rendered, pruned), c)
	}
}
