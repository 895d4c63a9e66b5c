package phase

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// apiPatience is short because this phase is also how a control plane that is down gets repaired.
const apiPatience = 10 * time.Second

func (w *Work) manifests(ctx context.Context) error {
	if w.machine == nil {
		return w.firstManifests(ctx)
	}
	rendered, err := w.machine.Render(ctx, w.Tool, w.file)
	if err != nil {
		return err
	}
	next := w.chosen(rendered)
	if w.request.Command != "init" && (w.keepEtcd || w.machine.Present[staticpod.Etcd] == nil) {
		delete(next, staticpod.Etcd)
	}
	pods, err := w.machine.Compare(ctx, next)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if err := checkStep(pod, w.machine.Present[pod.Name], next[pod.Name]); err != nil {
			return err
		}
		switch {
		case len(pod.Changes) > 0:
			w.Items = append(w.Items, Item{Name: pod.Name, Changes: pod.Changes, Restart: true})
		case pod.Stale != "" && w.request.Wait:
			w.Items = append(w.Items, Item{Name: pod.Name, Changes: []config.Change{{Path: "process", Before: pod.Stale, After: "restarted"}}, Restart: true})
		default:
			delete(next, pod.Name)
		}
	}
	if next[staticpod.Etcd] != nil && next[staticpod.APIServer] == nil && w.request.Wait {
		w.Items = append(w.Items, Item{Name: staticpod.APIServer, Restart: true})
	}
	if len(next) > 0 {
		w.addWatched(func(ctx context.Context) error { return w.swap(ctx, next) })
	}
	return nil
}

// addWatched adds an action on manifests.
func (w *Work) addWatched(run func(context.Context) error) {
	w.add(func(ctx context.Context) error {
		effects := w.machine.Watch(ctx)
		err := run(ctx)
		if err != nil {
			w.Items = effects()
		}
		return err
	})
}

// checkStep exists because kubeadm's own phase would put any version in place unchecked.
func checkStep(pod plan.StaticPod, present, next *staticpod.Manifest) error {
	if present == nil || present.Version().IsZero() || next.Version().IsZero() {
		return nil
	}
	if err := version.CheckUpgrade(present.Version(), next.Version()); err != nil {
		return fmt.Errorf("%s: %w", pod.Name, err)
	}
	return nil
}

func (w *Work) swap(ctx context.Context, next staticpod.Set) error {
	release, err := w.machine.State.Lock(ctx, w.request.Timeout)
	if err != nil {
		return err
	}
	defer release()
	if err := controlplane.CheckRoom(); err != nil {
		return err
	}
	if !w.request.Wait {
		return w.machine.Pods.Write(next)
	}
	client, err := cluster.Connect(ctx, w.request.Kubeconfig, apiPatience, w.machine.Host.APIEndpoint)
	if err != nil {
		w.request.Warn("the other control-plane nodes were not checked: %v", err)
	} else if _, err := w.machine.AwaitPeers(ctx, client, nil); err != nil {
		return err
	}
	return w.machine.Pods.Swap(ctx, next, nil)
}

// firstManifests serves a host whose kubelet does not run yet, so there is nothing to hand over or wait for.
func (w *Work) firstManifests(ctx context.Context) error {
	present, err := staticpod.Load(node.ManifestDir)
	if err != nil {
		return err
	}
	rendered, err := w.Tool.Render(ctx, w.file)
	if err != nil {
		return err
	}
	next := w.chosen(rendered)
	if present[staticpod.Etcd] != nil && next[staticpod.Etcd] != nil {
		if next[staticpod.Etcd], err = staticpod.KeepMembership(present[staticpod.Etcd], next[staticpod.Etcd]); err != nil {
			return err
		}
	}
	for _, component := range staticpod.Components {
		if changes := staticpod.Diff(present[component], next[component]); next[component] != nil && len(changes) > 0 {
			w.Items = append(w.Items, Item{Name: component, Changes: changes})
		}
	}
	if len(w.Items) == 0 {
		return nil
	}
	w.addWatched(func(ctx context.Context) error {
		if present[staticpod.Etcd] != nil && next[staticpod.Etcd] != nil {
			return (&staticpod.Pods{Dir: node.ManifestDir, BackupDir: node.DefaultState.BackupDir()}).Write(next)
		}
		return w.Tool.RunWith(ctx, w.file, w.commandLine()...)
	})
	return nil
}

// chosen narrows the manifests to those of the phase. The upgrade commands' phase covers etcd too.
func (w *Work) chosen(rendered staticpod.Set) staticpod.Set {
	next := maps.Clone(rendered)
	maps.DeleteFunc(next, func(component string, _ *staticpod.Manifest) bool {
		switch {
		case w.request.Command != "init":
			return false
		case w.words[0] == "etcd":
			return component != staticpod.Etcd
		case w.subphase() == "all":
			return component == staticpod.Etcd
		}
		return component != "kube-"+w.subphase()
	})
	return next
}
