package main

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/backup"
	"github.com/kuberefit/kuberefit/internal/controlplane"
	"github.com/kuberefit/kuberefit/internal/etcd"
	"github.com/kuberefit/kuberefit/internal/staticpod"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

type clusterBackupOptions struct {
	settingsOptions
	Peers []string `json:"peers"`
}

var clusterBackupDefaults = clusterBackupOptions{settingsOptions: settingsDefaults}

func clusterBackup(ctx context.Context, call *module.Call) (module.Result, error) {
	options := clusterBackupDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	return options.withMachine(ctx, call, options.Peers, !call.CheckMode, func(machine *controlplane.Machine) (module.Result, error) {
		n, err := machine.Connect(ctx)
		if err != nil {
			return module.Result{}, err
		}
		store, err := etcd.Connect(machine.Present[staticpod.APIServer])
		dir := backup.Dir(machine.State)
		if err == nil && !call.CheckMode {
			err = aloneWhileLocked(ctx, call, n.Client, options.Settings.RunID, func(ctx context.Context) (err error) {
				dir, err = backup.Take(ctx, machine.State, n.Client, store)
				return err
			})
		}
		if err != nil {
			return module.Result{}, err
		}
		return module.Result{Changed: true, Msg: "etcd's snapshot is in " + dir, Values: map[string]any{"path": dir, "steps": []plan.Action{plan.SnapshotEtcd}}}, nil
	})
}
