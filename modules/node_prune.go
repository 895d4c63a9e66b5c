package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/kuberefit/kuberefit/internal/backup"
	"github.com/kuberefit/kuberefit/internal/node"
	"github.com/kuberefit/kuberefit/pkg/module"
)

func nodePrune(_ context.Context, call *module.Call) (module.Result, error) {
	options := settingsDefaults
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	surplus, err := backup.Surplus(node.DefaultState, node.ConfigDir, max(1, options.Settings.BackupsKept))
	for _, dir := range surplus {
		if !call.CheckMode {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return module.Result{Changed: len(surplus) > 0, Msg: fmt.Sprintf("%d old backups", len(surplus)), Values: map[string]any{"removed": append([]string{}, surplus...)}}, err
}
