//go:build shipping

package shipping

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func routedModules(t *testing.T) (names []string) {
	for _, match := range regexp.MustCompile(`(\w+):\s+action_plugin:`).FindAllStringSubmatch(read(t, checkout+"/meta/runtime.yml"), -1) {
		names = append(names, match[1])
	}
	require.Subset(t, names, []string{"kubeadm_upgrade", "kubeadm_phase", "kube_vip_kubeconfig", "node_taint"})
	return names
}

func TestAnsibleDocShowsEveryModule(t *testing.T) {
	c := withTarball(t)
	dump, err := c.command("ansible-doc", "--metadata-dump", "--no-fail-on-errors", "kuberefit.kubeadm").Output()
	require.NoError(t, err)
	var docs struct {
		All struct {
			Module map[string]struct {
				Error    string
				Doc      struct{ Options map[string]any }
				Examples string
				Return   map[string]any
			}
		}
	}
	require.NoError(t, json.Unmarshal(dump, &docs))

	var names []string
	for _, module := range routedModules(t) {
		name := "kuberefit.kubeadm." + module
		if doc := docs.All.Module[name]; assert.Empty(t, doc.Error, name) {
			assert.NotEmpty(t, doc.Doc.Options, "options of %s", name)
			assert.Contains(t, doc.Examples, name+":")
			assert.NotEmpty(t, doc.Return, "return values of %s", name)
			names = append(names, name)
		}
	}
	// Rendering as text is stricter than the dump: it fails on a description that YAML read as a map.
	assert.Equal(t, len(names), strings.Count(c.run("ansible-doc", names...), "RETURN VALUES:"))
}
