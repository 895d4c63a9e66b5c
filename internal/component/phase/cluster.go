package phase

import (
	"context"
	"fmt"
	"slices"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/addons"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func (w *Work) connect(ctx context.Context) (*kube.Client, error) {
	var local string
	if w.machine != nil {
		local = w.machine.Host.APIEndpoint
	}
	return cluster.Connect(ctx, w.request.Kubeconfig, w.request.Timeout, local)
}

func (w *Work) uploadConfig(ctx context.Context) error {
	client, err := w.connect(ctx)
	if err != nil {
		return err
	}
	for _, target := range []struct {
		subphase string
		slot     cluster.Slot
	}{{"kubeadm", cluster.KubeadmConfig}, {"kubelet", cluster.KubeletConfig}} {
		if w.subphase() == "all" || w.subphase() == target.subphase {
			if err := w.upload(ctx, client, target.subphase, target.slot); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Work) upload(ctx context.Context, client *kube.Client, subphase string, slot cluster.Slot) error {
	stored, err := slot.Read(ctx, client)
	if err != nil {
		return err
	}
	var wanted *config.Document
	switch {
	case slot == cluster.KubeadmConfig:
		wanted, err = controlplane.Shared(ctx, w.Tool, client, w.file, stored, version.Version{})
	case stored != nil && w.file.Find(config.Kubelet) == nil:
		// kubeadm would reset the cluster's kubelet settings to its defaults.
		return nil
	default:
		wanted, err = slot.Rehearsed(w.Tool.Rehearse(ctx, client, w.file, "upload-config", subphase))
	}
	if err != nil {
		return err
	}
	changes := config.Diff(stored, wanted)
	if len(changes) == 0 {
		return nil
	}
	w.Items = append(w.Items, Item{Name: "ConfigMap " + slot.ConfigMap, Changes: changes})
	w.add(func(ctx context.Context) error {
		if stored == nil { // kubeadm also grants the nodes their right to read it.
			return w.Tool.RunWith(ctx, w.file, append([]string{"init", "phase", "upload-config", subphase}, w.Tool.KubeconfigArgs()...)...)
		}
		return slot.Write(ctx, client, wanted)
	})
	return nil
}

func (w *Work) addon(ctx context.Context) error {
	client, err := w.connect(ctx)
	if err != nil {
		return err
	}
	manager := &addons.Manager{Client: client, Tool: w.Tool, Config: w.file, Warn: w.request.Warn}
	if w.request.Wait {
		manager.Timeout = w.request.Timeout
	}
	if err := w.file.Find(config.Init).Decode(&manager.SkipPhases, "skipPhases"); err != nil {
		return err
	}
	for _, name := range []string{addons.CoreDNS, addons.KubeProxy} {
		if w.subphase() == "all" || w.subphase() == name {
			if err := w.oneAddon(ctx, manager, name); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

func (w *Work) oneAddon(ctx context.Context, manager *addons.Manager, name string) error {
	if !manager.Wanted(name) {
		if w.subphase() == name {
			w.request.Warn("%s is disabled or skipped in the configuration, so it is left as it is", name)
		}
		return nil
	}
	present, err := manager.Present(ctx, name)
	if err != nil {
		return err
	}
	// Only `init` installs; an upgrade leaves an absent addon absent.
	if !present && w.request.Command == "init" {
		w.Items = append(w.Items, Item{Name: name, Changes: []config.Change{{Path: "addon", After: "installed"}}})
		w.add(func(ctx context.Context) error { return manager.Install(ctx, name) })
		return nil
	}
	addon, err := manager.ObserveOne(ctx, name)
	if addon == nil || len(addon.Changes) == 0 {
		return err
	}
	item := Item{Name: name, Changes: addon.Changes, Restart: true}
	w.Items = append(w.Items, item)
	w.add(func(ctx context.Context) error {
		err := manager.Update(ctx, name)
		if err != nil { // It may have been the wait that failed, after the write.
			if left, _ := manager.ObserveOne(ctx, name); left == nil || !slices.Equal(left.Changes, item.Changes) {
				w.Items = append(w.Items, item)
			}
		}
		return err
	})
	return err
}
