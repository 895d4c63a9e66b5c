package inventory

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// kubesprayVariables returns the names in the list, and those that it marks as nobody's to set.
func kubesprayVariables(t *testing.T) (settable, internal []string) {
	text, err := os.ReadFile("testdata/kubespray-variables.txt")
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		if name, isInternal := strings.CutPrefix(strings.TrimSpace(line), "-"); isInternal {
			internal = append(internal, name)
		} else if name != "" && name[0] != '#' {
			settable = append(settable, name)
		}
	}
	return settable, internal
}

func TestEveryVariableOfKubespraysUpgradeIsAppliedLeftOrRefused(t *testing.T) {
	settable, _ := kubesprayVariables(t)
	require.Greater(t, len(settable), 400)
	read := slices.Concat(SettingNames(), OverlayNames())
	for _, name := range settable {
		named := strings.Contains(fmt.Sprint(DescribeLeftovers(Leftovers{name: "?"}.Asking())), name+":")
		assert.True(t, named || slices.Contains(read, name), "%s is ignored silently", name)
	}
}

// KUBEREFIT_KUBESPRAYS is a pattern for checkouts of Kubespray. It finds what a new release has added.
func TestTheListHasEveryVariableOfTheCheckouts(t *testing.T) {
	checkouts, _ := filepath.Glob(os.Getenv("KUBEREFIT_KUBESPRAYS"))
	if len(checkouts) == 0 {
		t.Skip("KUBEREFIT_KUBESPRAYS names no checkout")
	}
	settable, internal := kubesprayVariables(t)
	ours := regexp.MustCompile(`^(kubernetes/(control-plane|node|node-label|node-taint|kubeadm|kubeadm_common|client)|upgrade/.*)/(tasks|templates|handlers)/`)
	definition, word, comment := regexp.MustCompile(`(?m)^(\w+_\w+):`), regexp.MustCompile(`\w+`), regexp.MustCompile(`(?m)^\s*(#|- name:|tags:).*`)
	for _, checkout := range checkouts {
		defined, used, roles := map[string]bool{}, map[string]bool{}, os.DirFS(filepath.Join(checkout, "roles"))
		require.NoError(t, fs.WalkDir(roles, ".", func(path string, _ fs.DirEntry, err error) error {
			text, _ := fs.ReadFile(roles, path) // A directory has none.
			for _, match := range definition.FindAllSubmatch(text, -1) {
				defined[string(match[1])] = defined[string(match[1])] || strings.Contains(path, "/defaults/")
			}
			if ours.MatchString(path) {
				for _, name := range word.FindAll(comment.ReplaceAll(text, nil), -1) {
					used[string(name)] = true
				}
			}
			return err
		}))
		missing := slices.DeleteFunc(slices.Sorted(maps.Keys(used)), func(name string) bool {
			return !defined[name] || slices.Contains(settable, name) || slices.Contains(internal, name)
		})
		assert.Empty(t, missing, checkout)
	}
}

func TestLeftoversAreNamedWhenTheyAskForSomething(t *testing.T) {
	set := Leftovers{
		"containerd_version": "2.1.5", "containerd_snapshotter": "zfs", "system_upgrade": "True", "etcd_version": "3.6.5", "loadbalancer_apiserver_localhost": "False",
		"metallb_enabled": "False", "searchdomains": "", "kubeadm_certificate_key": "?",
	}
	assert.Equal(t, []string{
		"containerd_snapshotter: for the container runtime's configuration, and other runtimes, run Kubespray with --tags container-engine",
		"loadbalancer_apiserver_localhost: for the local load balancer's configuration, run Kubespray with --tags node",
		"kubeadm_certificate_key: only for creating a cluster and joining nodes, with Kubespray",
		"kuberefit never changes these: the network plugin; apps",
	}, DescribeLeftovers(set.Asking()))
}
