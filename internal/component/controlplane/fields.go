package controlplane

import (
	"context"
	"fmt"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// kubeadmDocs are the documents that kubeadm reads, by their kind.
var kubeadmDocs = map[config.Kind]inventory.Doc{
	config.Cluster: inventory.Cluster, config.Init: inventory.Init, config.Upgrade: inventory.Upgrade, config.KubeProxy: inventory.Proxy, config.Kubelet: inventory.SharedKubelet,
}

// WarnOfUnknownFields names each variable that adds a field which this version does not have. What the cluster
// already stores is passed over, and so the inventory that built it is not blamed.
func (n *Node) WarnOfUnknownFields(ctx context.Context, o *overlay.Overlay) error {
	var changed config.File
	for _, doc := range kubeadmDocs {
		if wanted, _ := o.Wanted(doc); wanted != nil && o.Documents[doc].Changed() { // FromInventory has reported any error.
			changed = append(changed, wanted)
		}
	}
	if changed == nil {
		return nil
	}
	found, err := n.Tool.Unknowns(ctx, changed)
	if err != nil {
		return fmt.Errorf("check the fields that the variables set: %w", err)
	}
	for _, unknown := range found {
		doc, path := kubeadmDocs[unknown.Kind], merge.At(unknown.Field)
		if result := o.Documents[doc]; path.Get(result.Before) == nil && path.Get(result.After) != nil {
			change := o.Attribute(doc, []config.Change{{Path: unknown.Field}}, func(path string) string { return path })[0]
			n.Warn("%s has no effect: kubeadm %s does not know %s", change.Source, n.Tool.Version, unknown)
		}
	}
	return nil
}
