package controlplane

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Lay lays a desired state over the kubelet's settings, and with whole over the control plane's too. Only then is there a [Node].
func (m *Machine) Lay(ctx context.Context, source overlay.Source, whole bool) (laid *overlay.Overlay, n *Node, err error) {
	if source.Host, source.State = m.Host, m.State; whole {
		if n, err = m.Connect(ctx); err != nil {
			return nil, nil, err
		}
		source.Client = n.Client
	}
	laid, err = overlay.Load(ctx, source)
	return laid, n, err
}

// Reaches reports whether the control plane may go to a version, from where it is or from where the hop before leaves it.
func (n *Node) Reaches(target version.Version) bool {
	if n.Earlier != nil {
		return n.Earlier.rendered != nil
	}
	return plan.CheckHop(n.StoredVersion, target) == nil
}

// ObserveWithKubeadm fetches the kubeadm of the wanted version, unless it is installed, and compares.
func (n *Node) ObserveWithKubeadm(ctx context.Context, d *Desired) (*Observation, error) {
	target := d.Upgrade.Version
	// The planner words that refusal. A failed download would only hide it.
	if !n.Reaches(target) && !slices.Contains(d.parameters.Waive, plan.VersionCheck) {
		return n.ObserveVersions(), nil
	}
	path, err := n.Host.KubeadmAt(ctx, d.parameters.Downloads.Source(target), n.StageDir(target))
	if err == nil {
		err = n.UseKubeadm(ctx, path)
	}
	if err == nil {
		err = n.WarnOfUnknownFields(ctx, d.overlay)
	}
	if err != nil {
		return nil, err
	}
	return n.Observe(ctx, d)
}

// FromInventory takes the cluster with the inventory laid over it. The caller must close the result.
func (n *Node) FromInventory(settings inventory.Parameters, target version.Version, o *overlay.Overlay) (*Desired, error) {
	target = cmp.Or(target, n.StoredVersion)
	shared, err := o.Wanted(inventory.Cluster)
	if err != nil {
		return nil, err
	}
	own, err := n.withOwnFields(shared, o.Own...)
	if err != nil {
		return nil, err
	}
	file, err := keepInStep(o, own, target)
	if err != nil {
		return nil, err
	}
	d, err := n.newDesired(file, target, Choices{RenewCertificates: settings.RenewCertificates, Force: new(false)})
	if err != nil {
		return nil, err
	}
	d.Upgrade.SkipPhases = append(d.Upgrade.SkipPhases, settings.SkipPhases...)
	d.Upgrade.IgnorePreflightErrors = append(d.Upgrade.IgnorePreflightErrors, settings.IgnorePreflightErrors...)
	d.parameters = settings
	d.overlay, d.Shared, d.presentFile, d.wantedFile, d.Upgrade.PatchesDir = o, shared, o.KubesprayFile, file, ""

	if d.files, err = o.Files(); err == nil {
		d.Kubelet, err = o.Wanted(inventory.SharedKubelet)
	}
	if err == nil {
		d.proxy, err = o.Wanted(inventory.Proxy)
	}
	if err == nil && o.PatchesDir != "" {
		if d.Upgrade.PatchesDir, err = os.MkdirTemp("", "kuberefit-"); err == nil {
			d.scratch, err = d.Upgrade.PatchesDir, o.StagePatches(d.Upgrade.PatchesDir)
		}
	}
	if err = errors.Join(err, kubeadm.CheckSkipPhases(d.Upgrade.SkipPhases), n.setLocal(d, nil, own)); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Close removes the desired state's scratch files.
func (d *Desired) Close() { _ = os.RemoveAll(d.scratch) }

// keepInStep returns Kubespray's file with this host's settings and the version in it, so that it tells the truth.
func keepInStep(o *overlay.Overlay, own *config.Document, target version.Version) (config.File, error) {
	file := o.KubesprayFile.Clone()
	if file.Find(config.Cluster) == nil {
		return file, nil
	}
	for kind, doc := range kubeadmDocs {
		wanted, err := o.Wanted(doc)
		if doc == inventory.Cluster {
			wanted = own
		}
		if err == nil && wanted != nil && file.Find(kind) != nil {
			if wanted, err = o.Follow(doc, wanted, file.Find(kind)); err == nil {
				file = file.With(wanted)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	var err error
	if api := config.APIVersionFor(target); api == config.V1beta4 {
		if file, err = file.Convert(api); err != nil {
			return nil, err
		}
	}
	written, wanted := file.Find(config.Cluster), overlay.Tree(own)
	problems := []error{written.Set(target, "kubernetesVersion")}
	for _, component := range inventory.Components {
		for _, arg := range append(written.Args(component), own.Args(component)...) {
			problems = append(problems, written.SetArg(component, arg.Name, overlay.Texts(merge.At(string(component)).Flag(arg.Name).Get(wanted))...))
		}
	}
	if upgrade := file.Find(config.Upgrade); upgrade.Get("apply", "kubernetesVersion") != nil {
		problems = append(problems, upgrade.Set(target, "apply", "kubernetesVersion"))
	}
	return file, errors.Join(problems...)
}
