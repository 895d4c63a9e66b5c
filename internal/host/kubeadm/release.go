package kubeadm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/version"
)

const (
	oldestMinor = 24
	newestMinor = 37
)

// Untested returns a warning for a version past the table's end, and otherwise "".
func Untested(v version.Version) string {
	if v.Minor() <= newestMinor {
		return ""
	}
	return fmt.Sprintf("Kubernetes %s is newer than any that this kuberefit has been run with, and is treated like 1.%d", v, newestMinor)
}

// release is what differs between kubeadm's minor versions. The contract tests hold it to the real binaries.
type release struct {
	since int
	// etcdDryRun is true when `init phase etcd local` has --dry-run.
	etcdDryRun bool
	// kubeletPatches is true when kubeletconfiguration is a patch target.
	kubeletPatches bool
	// upgradeConfig is true when the upgrade commands take an UpgradeConfiguration together with --yes.
	upgradeConfig bool
	// nodeAsKubelet is true when `upgrade node` may take the user of its kubeconfig for the node's name.
	nodeAsKubelet bool
	// applyPhases and nodePhases are the names that --skip-phases takes; `apply` has none at first.
	applyPhases, nodePhases []string
}

var (
	addonPhases = []string{"addon", "addon/coredns", "addon/kube-proxy"}
	nodePhases  = []string{"preflight", "control-plane", "kubelet-config"}

	// releases is newest first. A kubeadm newer than the first entry is treated like it.
	releases = []release{
		{
			since: 32, etcdDryRun: true, kubeletPatches: true, upgradeConfig: true,
			nodePhases: slices.Concat(nodePhases, addonPhases, []string{"post-upgrade"}),
			applyPhases: slices.Concat(nodePhases, addonPhases, []string{
				"post-upgrade", "upload-config", "upload-config/kubeadm", "upload-config/kubelet", "bootstrap-token",
			}),
		},
		{since: 31, etcdDryRun: true, kubeletPatches: true, upgradeConfig: true, nodePhases: nodePhases},
		{since: 29, etcdDryRun: true, kubeletPatches: true, nodePhases: nodePhases},
		{since: 26, etcdDryRun: true, kubeletPatches: true, nodeAsKubelet: true, nodePhases: nodePhases},
		{since: 25, kubeletPatches: true, nodeAsKubelet: true, nodePhases: nodePhases},
		{since: oldestMinor, nodeAsKubelet: true, nodePhases: nodePhases},
	}

	// installPhases only exist in `init` and `join`. People share one skip list between all commands.
	installPhases = []string{
		"certs", "kubeconfig", "etcd", "kubelet-start", "wait-control-plane", "upload-certs", "mark-control-plane",
		"kubelet-finalize", "show-join-command", "control-plane-prepare", "control-plane-join", "etcd-join", "kubelet-wait-bootstrap",
	}
)

func (t *Tool) release() release {
	return releases[slices.IndexFunc(releases, func(r release) bool { return t.Version.Minor() >= r.since })]
}

// CheckSkipPhases refuses a name that no kubeadm command knows, and a phase without which no upgrade could finish.
func CheckSkipPhases(phases []string) error {
	for _, phase := range phases {
		parent, _, _ := strings.Cut(phase, "/")
		switch {
		case parent == "control-plane" || phase == "upload-config" || phase == "upload-config/kubeadm":
			return fmt.Errorf("phase %q cannot be skipped: the upgrade would never finish", phase)
		case !slices.Contains(releases[0].applyPhases, phase) && !slices.Contains(installPhases, parent):
			return fmt.Errorf("%q is not a kubeadm phase; the upgrade's are %s", phase, strings.Join(releases[0].applyPhases, ", "))
		}
	}
	return nil
}

// Skips reports whether a skip list covers a phase, by its own name or its parent's.
func Skips(phases []string, phase string) bool {
	parent, _, _ := strings.Cut(phase, "/")
	return slices.Contains(phases, phase) || slices.Contains(phases, parent)
}
