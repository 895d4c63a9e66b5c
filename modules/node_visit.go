package main

import (
	"context"
	"errors"

	"github.com/kuberefit/kuberefit/internal/component"
	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/visit"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

type nodeVisitOptions struct {
	Order parcel[visit.Order] `json:"order" module:"required"`
	Parts []visit.Part        `json:"parts" module:"required"`
	// Desired only goes to the host that it came from.
	Desired parcel[[]byte] `json:"desired"`
	Key     string         `json:"key" module:"secret"`
	RunID   string         `json:"run_id"`
	Lost    []string       `json:"lost"`
	// Workloads is what the visit's last call returned.
	Workloads parcel[health.Workloads] `json:"workloads"`
	Attempts  int                      `json:"attempts"`
	// Archives are what the stage pass returned, sealed with BackupKey. Export is where to put the backup for the controller.
	Archives  []parcel[[]byte] `json:"archives"`
	BackupKey string           `json:"backup_key" module:"secret"`
	Export    string           `json:"export"`
	// WaitsFile is where the controller looks while the call lasts.
	WaitsFile string `json:"waits_file"`
}

func nodeVisit(ctx context.Context, call *module.Call) (module.Result, error) {
	var options nodeVisitOptions
	if err := call.Options(&options); err != nil {
		return module.Result{}, err
	}
	if call.CheckMode {
		return module.Result{}, errors.New("check mode ends with the plan")
	}
	order := *options.Order.value
	host := &component.Host{Work: order.Work, Warn: call.Warn}
	err := unseal(options.Key, options.Desired, &host.Desired)
	for _, archive := range options.Archives {
		err = errors.Join(err, unseal(options.BackupKey, archive, &host.Archives))
	}
	if err != nil {
		return module.Result{}, err
	}
	call.Secret(host.Desired.Secrets...)
	host.Desired = host.Desired.At(order.Target)
	host.Desired.Downloads.PushedDir = node.DefaultState.PushedDir()
	api := &visit.API{Order: order, Own: host, Run: options.RunID, Lost: options.Lost, Attempts: options.Attempts, Abandoned: controllerIsGone, Warn: call.Warn, Workloads: health.Workloads{}}
	if options.Workloads.value != nil {
		api.Workloads = *options.Workloads.value
	}
	ctx, end := publishWaits(ctx, options.WaitsFile, host.Desired.Secrets)
	defer end()
	runner := &visit.Runner{Order: order, Host: host, Cluster: api}
	if err = runner.Run(ctx, options.Parts); err == nil && options.Export != "" {
		err = backup.Export(node.DefaultState, order.Backup, options.Export)
	}

	result, _ := stepsResult(call, runner.Done, nil, err)
	values := map[string]any{"steps": result.Values.(stepValues).Steps, "done": runner.Done, "back": runner.Back, "queued_seconds": api.Queued.Seconds(), "waiting": errors.Is(err, visit.ErrWaiting), "stopped": errors.Is(err, visit.ErrStopped)}
	if values["workloads"] = wrap(api.Workloads); !result.Changed {
		result.Changed, result.Msg = host.Wrote, "done"
	}
	if order.Pass == plan.StagePass && host.Archives != nil {
		values["archive"], _ = seal(options.BackupKey, host.Archives) // Bytes always encode.
	}
	if errors.Is(err, visit.ErrWaiting) || errors.Is(err, visit.ErrStopped) {
		result.Msg, err = err.Error(), nil
	}
	if err != nil {
		values["failure"] = runner.Explain(err)
	}
	result.Values = values
	return result, err
}
