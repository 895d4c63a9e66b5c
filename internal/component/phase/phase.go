// Package phase runs one kubeadm phase, and for the common ones knows beforehand what it would change.
package phase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/kubeadm"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Request is one phase to run.
type Request struct {
	controlplane.Options
	// Command is "init", "join", "upgrade apply" or "upgrade node".
	Command string
	// Phase is as on kubeadm's command line. It may start with its own command and the word "phase".
	Phase      string
	ConfigPath string
	BinDir     string
	// Args go to kubeadm as they are. They can change what a phase does, so nothing is predicted with them.
	Args []string
	Wait bool
}

// Item is one thing that a phase changes.
type Item = controlplane.Effect

// Work is a phase that is ready to run. The caller must close it.
type Work struct {
	// Predicted is false when all that is known is that kubeadm will run.
	Predicted bool
	// Items and Changed say what the work would do, and after [Work.Run] what it did.
	Items   []Item
	Changed bool
	Tool    *kubeadm.Tool

	request Request
	words   []string
	file    config.File
	// keepEtcd is true when an UpgradeConfiguration switches etcdUpgrade off.
	keepEtcd bool
	// machine is nil on a host that is not a running control-plane node.
	machine *controlplane.Machine
	actions []action
	closers []func()
}

// action brings about the items up to an index. One that fails halfway adds to the work's items what it did.
type action struct {
	run   func(context.Context) error
	items int
}

func (w *Work) add(run func(context.Context) error) {
	w.actions, w.Changed = append(w.actions, action{run, len(w.Items)}), true
}

// Prepare finds out what a phase would do, and changes nothing.
func Prepare(ctx context.Context, request Request) (*Work, error) {
	w := &Work{request: request, words: strings.Fields(request.Phase)}
	if at := slices.Index(w.words, "phase"); at > 0 {
		w.request.Command, w.words = strings.TrimPrefix(strings.Join(w.words[:at], " "), "kubeadm "), w.words[at+1:]
	}
	if err := w.prepare(ctx); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Run does the work.
func (w *Work) Run(ctx context.Context) error {
	planned := w.Items
	w.Items, w.Changed = nil, false
	for _, action := range w.actions {
		if err := action.run(ctx); err != nil {
			w.Changed = w.Changed || len(w.Items) > 0
			return err
		}
		w.Items, w.Changed = slices.Clone(planned[:action.items]), true
	}
	return nil
}

// Close releases what the work holds.
func (w *Work) Close() {
	for _, release := range w.closers {
		release()
	}
}

func (w *Work) prepare(ctx context.Context) (err error) {
	if len(w.words) == 0 || slices.ContainsFunc(w.words, func(word string) bool { return strings.HasPrefix(word, "-") }) {
		return errors.New("phase must be a phase's name, such as \"control-plane all\"; flags go in args")
	}
	if !slices.Contains([]string{"init", "join", "upgrade apply", "upgrade node"}, w.request.Command) {
		return fmt.Errorf("%q is not a kubeadm command that has phases", w.request.Command)
	}
	if err := w.open(ctx); err != nil {
		return err
	}
	if err := w.Tool.CheckFields(ctx, w.request.ConfigPath, w.file, w.Tool.Version, w.request.Warn); err != nil {
		return err
	}
	usage, err := w.Tool.Usage(ctx, w.commandLine()...)
	if err != nil {
		return err
	}
	predict := map[string]func(context.Context) error{
		"control-plane": w.manifests, "etcd": w.manifests, "upload-config": w.uploadConfig, "addon": w.addon, "certs": w.certs,
	}[w.words[0]]
	if predict != nil && len(w.request.Args) == 0 && w.request.Command != "join" {
		if err := w.completeConfig(ctx); err != nil {
			return err
		}
		if w.Predicted = w.file.Find(config.Cluster) != nil; w.Predicted {
			return predict(ctx)
		}
	}
	return w.asGiven(usage)
}

func (w *Work) open(ctx context.Context) (err error) {
	if w.request.ConfigPath != "" {
		if w.file, err = node.ReadUsersConfig(w.request.ConfigPath, w.request.Warn); err != nil {
			return err
		}
	}
	path := command.Find("kubeadm", w.request.BinDir)
	if path == "" {
		return errors.New("kubeadm is not installed, or bin_dir does not name its directory")
	}
	if w.machine, err = openRunningMachine(ctx, w.request); err != nil {
		return err
	}
	if w.machine == nil {
		if w.Tool, err = kubeadm.Open(ctx, path); err == nil {
			w.Tool.Kubeconfig, w.Tool.Timeout = w.request.Kubeconfig, max(w.Tool.Timeout, w.request.Timeout)
		}
		return err
	}
	w.closers = append(w.closers, w.machine.Close)
	w.Tool, err = w.machine.Kubeadm(ctx, path, w.file.Find(config.Cluster))
	return err
}

// openRunningMachine returns nil on a worker, and while a node is still being set up phase by phase.
func openRunningMachine(ctx context.Context, request Request) (*controlplane.Machine, error) {
	if !hostfs.IsRegular(node.KubeletConf) || !hostfs.IsRegular(node.KubeadmKubeletDoc) || !hostfs.IsRegular(request.Kubeconfig) {
		return nil, nil
	}
	service, err := node.KubeletService(ctx)
	if err != nil || !service.Running() {
		return nil, err
	}
	host, err := node.Inspect(ctx, request.BinDir)
	if err != nil || host.APIEndpoint == "" {
		return nil, err
	}
	return controlplane.OpenMachine(host, request.Options)
}

// completeConfig falls back on the cluster's configuration. The upgrade phases always use it,
// and an init phase without one would reset the node to kubeadm's defaults.
func (w *Work) completeConfig(ctx context.Context) error {
	if w.request.Command == "init" && w.file.Find(config.Cluster) != nil {
		// kubeadm would ask the internet for a version that is missing.
		if w.file.Find(config.Cluster).Text("kubernetesVersion") == "" {
			return fmt.Errorf("%s has no kubernetesVersion", w.request.ConfigPath)
		}
		return nil
	}
	if w.machine == nil {
		w.file = nil
		return nil
	}
	connected, err := w.machine.Connect(ctx)
	if err != nil {
		return err
	}
	connected.Tool = w.Tool
	target := connected.StoredVersion
	if w.request.Command == "upgrade apply" {
		stated := cmp.Or(w.file.Find(config.Upgrade).Text("apply", "kubernetesVersion"), w.Tool.Version.String())
		if target, err = version.Parse(stated); err != nil {
			return fmt.Errorf("%s: apply.kubernetesVersion: %w", w.request.ConfigPath, err)
		}
		if err := version.CheckUpgrade(connected.StoredVersion, target); err != nil {
			return err
		}
	}
	if w.request.Command != "init" {
		w.file = slices.DeleteFunc(w.file, func(d *config.Document) bool { return d.Kind() != config.Upgrade })
	}
	desired, err := connected.FromFile(ctx, w.file, target, controlplane.Choices{})
	if err == nil {
		w.file, w.keepEtcd = desired.Local, !desired.UpgradeEtcd
	}
	return err
}

func (w *Work) commandLine() []string {
	return slices.Concat(strings.Fields(w.request.Command), []string{"phase"}, w.words)
}

// subphase returns the word after the phase's name, and "all" when there is none.
func (w *Work) subphase() string { return append(slices.Clone(w.words), "all")[1] }

func (w *Work) asGiven(usage kubeadm.Usage) error {
	args := append(w.commandLine(), w.request.Args...)
	if w.request.ConfigPath != "" {
		if !usage.Takes("config") {
			return fmt.Errorf("`kubeadm %s` takes no configuration in %s", strings.Join(w.commandLine(), " "), w.Tool.Version)
		}
		args = append(args, "--config", w.request.ConfigPath)
	}
	// With no flag kubeadm finds kubelet.conf on a worker, and at `init` gives admin.conf its rights.
	if usage.Takes("kubeconfig") && w.request.Kubeconfig != node.AdminConf {
		// kubeadm would read a device without end. An absent file is for kubeadm to judge, since an earlier task may write it.
		if _, err := kube.LoadKubeconfig(w.request.Kubeconfig); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		args = append(args, w.Tool.KubeconfigArgs()...)
	}
	w.add(func(ctx context.Context) error {
		w.Changed = true // Even a kubeadm that fails may have changed something.
		return w.Tool.Run(ctx, args...)
	})
	return nil
}
