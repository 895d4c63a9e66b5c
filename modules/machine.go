package main

import (
	"context"
	"errors"
	"os"

	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/internal/hostfs"
	"github.com/kuberefit/kuberefit/internal/inventory"
	"github.com/kuberefit/kuberefit/internal/node"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// settingsOptions are common to the modules of the playbook's passes.
type settingsOptions struct {
	Settings inventory.Settings `json:"settings"`
}

var settingsDefaults = settingsOptions{Settings: inventory.Defaults()}

// withMachine opens this host for a call. A call that may change it holds the node's lock meanwhile.
func withMachine(ctx context.Context, binDir string, options controlplane.Options, changes bool, use func(*controlplane.Machine) (module.Result, error)) (module.Result, error) {
	if options.Timeout <= 0 {
		return module.Result{}, errors.New("the timeout must be more than zero")
	}
	if changes {
		release, err := node.DefaultState.Lock(ctx, options.Timeout)
		if err != nil {
			return module.Result{}, err
		}
		defer release()
	} else if err := node.DefaultState.AwaitQuiet(ctx, options.Timeout); err != nil {
		return module.Result{}, err
	}
	host, err := node.Inspect(ctx, binDir)
	if err != nil {
		return module.Result{}, err
	}
	if options.Kubeconfig == "" {
		options.Kubeconfig = host.Kubeconfig()
	}
	machine, err := controlplane.OpenMachine(host, options)
	if err != nil {
		return module.Result{}, err
	}
	defer machine.Close()
	return use(machine)
}

// stageDir returns where a call may put programs: in check mode, a directory that goes with the call.
func stageDir(call *module.Call, v version.Version) (dir string, discard func(), err error) {
	if !call.CheckMode {
		return node.DefaultState.StageDir(v), func() {}, nil
	}
	dir, err = hostfs.ProgramDir()
	return dir, func() { _ = os.RemoveAll(dir) }, err
}

func (o settingsOptions) withMachine(ctx context.Context, call *module.Call, peers []string, changes bool, use func(*controlplane.Machine) (module.Result, error)) (module.Result, error) {
	return withMachine(ctx, o.Settings.BinDir, controlplane.Options{Peers: peers, Timeout: o.Settings.Timeout, Warn: call.Warn, RefuseUntilReady: o.Settings.RefuseUntilReady}, changes, use)
}
