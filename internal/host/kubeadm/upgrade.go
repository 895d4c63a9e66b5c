package kubeadm

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// The health-check Job fails for about half a minute after an API server restart, while admission policies load.
const healthJobPatience = 2 * time.Minute

// Upgrade holds the settings of kubeadm's upgrade commands. They run after the static pods have been swapped and
// before the addons are updated, so kubeadm is told to leave both alone and is run for its checks and migrations.
type Upgrade struct {
	Version               version.Version
	Force                 bool
	IgnorePreflightErrors []string
	SkipPhases            []string
	PatchesDir            string
	// Base is the user's UpgradeConfiguration, kept for the fields that have no flag. It may be nil.
	Base *config.Document
	// KubeletOverrides are this node's own kubelet settings, which kubeadm would otherwise drop.
	KubeletOverrides map[string]any
	// APIServerCommand is what this node's API server runs. A kubeadm that cannot skip the control plane is held to it.
	APIServerCommand []string
}

// CheckUpgrade runs kubeadm's preflight checks and version policy without changing the node.
func (t *Tool) CheckUpgrade(ctx context.Context, u Upgrade) error {
	if Skips(u.SkipPhases, "preflight") {
		return nil
	}
	return withTempDir(func(dir string) error {
		words, extra := []string{"upgrade", "apply", "phase", "preflight", u.Version.String()}, []string{"--yes"}
		if t.release().applyPhases == nil {
			words, extra = []string{"upgrade", "apply", u.Version.String()}, []string{"--yes", "--dry-run"}
		}
		settings, err := t.settingArgs(dir, "apply", u, t.release().applyPhases == nil)
		if err != nil {
			return err
		}
		// kubeadm deletes the dry run's directory with all that it holds.
		env := []string{"KUBEADM_UPGRADE_DRYRUN_DIR=" + filepath.Join(dir, "dry-run")}
		return await.Until(ctx, t.Timeout+healthJobPatience, "kubeadm's upgrade checks to pass", retryHealthJob(func(ctx context.Context) (string, error) {
			output, err := t.run(ctx, env, slices.Concat(words, extra, settings, t.KubeconfigArgs())...)
			return output.Stderr, err
		}))
	})
}

// ChecksNodes reports whether the upgrade commands of that kubeadm check the kernel, the cgroups or the runtime.
func ChecksNodes(v version.Version) bool { return v.Minor() >= 33 }

// FailedCheck is one of kubeadm's preflight checks, by the name under which it can be ignored.
type FailedCheck struct{ Name, Reason string }

var failedCheck = regexp.MustCompile(`(?m)^\s*\[ERROR ([^\]]+)\]: (.*)$`)

// CheckNode runs the preflight checks of `upgrade node`, which `upgrade apply` has too. It works before the cluster has the
// version, and pulls no image. The error is for a kubeadm that did not get as far as the checks.
func (t *Tool) CheckNode(ctx context.Context, u Upgrade) (failed []FailedCheck, err error) {
	if Skips(u.SkipPhases, "preflight") {
		return nil, nil
	}
	u.Base, u.IgnorePreflightErrors = config.New(config.V1beta4, config.Upgrade), append(slices.Clone(u.IgnorePreflightErrors), "ImagePull")
	err = withTempDir(func(dir string) error {
		errPolicy := u.Base.Set("Never", "node", "imagePullPolicy")
		settings, err := t.settingArgs(dir, "node", u, false)
		if err := errors.Join(errPolicy, err); err != nil {
			return err
		}
		// This phase takes no --kubeconfig. kubeadm picks admin.conf or kubelet.conf.
		output, err := t.run(ctx, nil, append([]string{"upgrade", "node", "phase", "preflight"}, settings...)...)
		for _, match := range failedCheck.FindAllStringSubmatch(output.Stderr, -1) {
			failed, err = append(failed, FailedCheck{match[1], match[2]}), nil
		}
		return err
	})
	return failed, err
}

// CheckSystem is [Tool.CheckNode] for a cluster that this kubeadm is too new to read. It has `init` make the same checks, and passes over init's own.
func (t *Tool) CheckSystem(ctx context.Context, u Upgrade, criSocket string) (failed []FailedCheck, err error) {
	start, whole := config.New(config.V1beta4, config.Init), config.New(config.V1beta4, config.Cluster)
	err = errors.Join(start.Set(criSocket, "nodeRegistration", "criSocket"), start.Set("Never", "nodeRegistration", "imagePullPolicy"),
		start.Set("192.0.2.1", "localAPIEndpoint", "advertiseAddress"), whole.Set(u.Version, "kubernetesVersion"))
	if err != nil || Skips(u.SkipPhases, "preflight") {
		return nil, err
	}
	err = t.withConfig(config.File{start, whole}, func(_, path string) error {
		output, err := t.run(ctx, nil, "init", "phase", "preflight", "--config", path)
		for _, match := range failedCheck.FindAllStringSubmatch(output.Stderr, -1) {
			is := func(name string) bool { return strings.EqualFold(name, match[1]) || strings.EqualFold(name, "all") }
			if err = nil; slices.ContainsFunc([]string{"SystemVerification", "ContainerRuntimeVersion"}, is) && !slices.ContainsFunc(u.IgnorePreflightErrors, is) {
				failed = append(failed, FailedCheck{match[1], match[2]})
			}
		}
		return err
	})
	return failed, err
}

func retryHealthJob(attempt func(context.Context) (stderr string, err error)) func(context.Context) error {
	start := time.Now()
	return func(ctx context.Context) error {
		stderr, err := attempt(ctx)
		if err != nil && (!strings.Contains(stderr, "[ERROR CreateJob]") || time.Since(start) > healthJobPatience) {
			return await.Abort(err)
		}
		return err
	}
}

// UpgradeApply runs `kubeadm upgrade apply`, which stores the new version.
func (t *Tool) UpgradeApply(ctx context.Context, client *kube.Client, u Upgrade) error {
	return withTempDir(func(dir string) error {
		phases := t.release().applyPhases
		if phases == nil {
			// The checks passed before the swap. Now they would only trip over mirror pods that lag.
			u.IgnorePreflightErrors = append(slices.Clone(u.IgnorePreflightErrors), "CreateJob")
		}
		settings, err := t.settingArgs(dir, "apply", u, true)
		if err != nil {
			return err
		}
		args := slices.Concat([]string{"upgrade", "apply", u.Version.String(), "--yes"}, settings)
		if phases != nil {
			return t.Run(ctx, slices.Concat(args, skipArgs(phases, u.SkipPhases, "preflight"), t.KubeconfigArgs())...)
		}
		// This kubeadm cannot be told to leave the addons alone, so its writes to them go nowhere.
		isAddon := func(name string, _ runtime.Object) bool {
			return slices.Contains([]string{"coredns", "kube-dns", "kube-proxy"}, name)
		}
		return intercept(client, dir, isAddon, func(kubeconfig string) error {
			return t.Run(ctx, append(args, "--kubeconfig", kubeconfig)...)
		})
	})
}

// UpgradeNode runs `kubeadm upgrade node`, on a control-plane node or a worker.
func (t *Tool) UpgradeNode(ctx context.Context, u Upgrade) error {
	return withTempDir(func(dir string) error {
		settings, err := t.settingArgs(dir, "node", u, true)
		if err != nil {
			return err
		}
		credential := t.KubeconfigArgs()
		if t.release().nodeAsKubelet {
			credential = []string{"--kubeconfig", t.KubeletKubeconfig}
		}
		return t.Run(ctx, slices.Concat([]string{"upgrade", "node"}, settings, skipArgs(t.release().nodePhases, u.SkipPhases), credential)...)
	})
}

// skipArgs leaves out the names that this command does not know, since one of them is fatal.
func skipArgs(known, wanted []string, always ...string) []string {
	wanted = slices.Concat(wanted, always, []string{"control-plane", "addon"})
	skipped := slices.DeleteFunc(slices.Clone(known), func(phase string) bool { return !slices.Contains(wanted, phase) })
	return []string{"--skip-phases=" + strings.Join(skipped, ",")}
}

// settingArgs gives the settings as an UpgradeConfiguration where kubeadm takes one, and otherwise as flags.
// kubeadm refuses a mix of the two.
func (t *Tool) settingArgs(dir, subcommand string, u Upgrade, withPatches bool) ([]string, error) {
	var args []string
	if len(u.IgnorePreflightErrors) > 0 {
		ignored := u.IgnorePreflightErrors
		if slices.ContainsFunc(ignored, func(check string) bool { return strings.EqualFold(check, "all") }) {
			ignored = []string{"all"} // kubeadm refuses it beside any other.
		}
		args = append(args, "--ignore-preflight-errors="+strings.Join(ignored, ","))
	}
	patches := filepath.Join(dir, "patches")
	if withPatches {
		if err := t.writePatches(patches, u); err != nil {
			return nil, err
		}
	}
	if !t.release().upgradeConfig {
		args = append(args, "--certificate-renewal=false", "--etcd-upgrade=false", "--patches="+patches)
		if subcommand == "apply" {
			args = append(args, "--force="+strconv.FormatBool(u.Force))
		}
		return args, nil
	}

	document := u.Base.Clone()
	if document == nil {
		document = config.New(config.V1beta4, config.Upgrade)
	}
	for _, field := range []string{"skipPhases", "ignorePreflightErrors", "patches", "dryRun"} {
		document.Delete(subcommand, field)
	}
	err := errors.Join(
		document.Set(false, subcommand, "certificateRenewal"),
		document.Set(false, subcommand, "etcdUpgrade"),
		document.Set(u.Version, "apply", "kubernetesVersion"),
		document.Set(u.Force, "apply", "forceUpgrade"),
	)
	if withPatches {
		err = errors.Join(err, document.Set(patches, subcommand, "patches", "directory"))
	}
	path := filepath.Join(dir, "upgrade.yaml")
	return append(args, "--config", path), errors.Join(err, os.WriteFile(path, document.Render(), 0o600))
}
