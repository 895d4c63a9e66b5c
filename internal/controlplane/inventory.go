package controlplane

import (
	"cmp"
	"errors"
	"os"

	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/internal/kubeadm"
	"github.com/kuberefit/kuberefit/internal/merge"
	"github.com/kuberefit/kuberefit/internal/overlay"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// FromInventory takes the cluster with the inventory's variables laid over it. The caller must close the result.
func (n *Node) FromInventory(settings inventory.Settings, o *overlay.Overlay) (*Desired, error) {
	target := cmp.Or(settings.Version, n.StoredVersion)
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
	d.Upgrade.SkipPhases = append(d.Upgrade.SkipPhases, settings.SkipPhases()...)
	d.Upgrade.IgnorePreflightErrors = append(d.Upgrade.IgnorePreflightErrors, settings.IgnorePreflightErrors...)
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
