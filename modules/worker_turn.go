package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/drain"
	"github.com/kuberefit/kuberefit/internal/node"
	"github.com/kuberefit/kuberefit/internal/window"
	"github.com/kuberefit/kuberefit/pkg/module"
)

type workerTurnOptions struct {
	State       string        `json:"state" module:"choices=started|finished|failed|closed"`
	RunID       string        `json:"run_id" module:"required"`
	Ticket      window.Ticket `json:"ticket"`
	Drains      string        `json:"drains"`
	PodSelector string        `json:"pod_selector"`
	Uncordons   string        `json:"uncordons"`
	Timeout     time.Duration `json:"timeout"`
	Lost        []string      `json:"lost"`
	Attempts    int           `json:"attempts"`
	Peers       []string      `json:"peers"`
}

var workerTurnDefaults = workerTurnOptions{State: "started", Timeout: nodeDrainDefaults.Timeout}

type workerTurnValues struct {
	Admitted bool   `json:"admitted"`
	Waiting  bool   `json:"waiting"`
	Attempts int    `json:"attempts"`
	Stop     string `json:"stop"`
}

// Each attempt nests one more include in Ansible, so they get longer, and end after some hours in which no worker has finished.
const (
	turnPatience = 15 * time.Second
	turnAttempts = 40
)

// workerTurn reports no change but an uncordon: the queue is no part of the cluster's state.
func workerTurn(ctx context.Context, call *module.Call) (module.Result, error) {
	options := workerTurnDefaults
	if err := call.Options(&options); err != nil || call.CheckMode {
		return module.Result{Msg: "check mode waits for no turn", Values: workerTurnValues{Admitted: true}}, err
	}
	file, host := window.FileOf(options.RunID), options.Ticket.Host
	if host == "" && options.State != "closed" {
		return module.Result{}, errors.New("ticket must be the host's, from the hosts.work result of upgrade_plan")
	}
	var q window.Queue
	var result module.Result
	var err error
	switch options.State {
	case "started":
		return options.await(ctx, file)
	case "finished":
		if result, err = options.uncordon(ctx, call); err != nil {
			return result, err
		}
		q, err = file.Update(func(q *window.Queue) { q.Fail(options.Lost...); q.Finish(host) })
	case "failed":
		q, err = file.Update(func(q *window.Queue) { q.Fail(append(options.Lost, host)...) })
	default:
		q, err = file.Close()
	}
	var values workerTurnValues
	if failed := slices.Compact(slices.Sorted(slices.Values(append(q.Failed, options.Lost...)))); len(failed) > 0 {
		values.Stop = fmt.Sprintf("The run did not finish on %s; the tasks above say why. Workers done: %d. Remove the cause and run again.", strings.Join(failed, ", "), q.Finished)
	}
	result.Msg, result.Values = fmt.Sprintf("workers done: %d", q.Finished), values
	return result, err
}

// uncordon is done here so that the next worker need not wait for one more task.
func (o workerTurnOptions) uncordon(ctx context.Context, call *module.Call) (module.Result, error) {
	if o.Uncordons == "" {
		return module.Result{}, nil
	}
	release := nodeDrainDefaults
	release.State, release.Name, release.RunID, release.Timeout = "released", o.Uncordons, o.RunID, o.Timeout
	return release.run(ctx, call)
}

func (o workerTurnOptions) await(ctx context.Context, file window.File) (module.Result, error) {
	q, err := file.Update(func(q *window.Queue) { q.Fail(o.Lost...) })
	if err == nil && (!q.Stopped(o.Ticket) || q.Admitted(o.Ticket.Host)) {
		q, err = o.queue(ctx, file)
	}
	values := workerTurnValues{Admitted: q.Admitted(o.Ticket.Host), Attempts: o.Attempts + 1}
	result := module.Result{Msg: "it is this worker's turn", Values: &values}
	switch {
	case values.Admitted || err != nil:
	case q.Stopped(o.Ticket):
		result.Msg = "no more workers start, after the failure of " + strings.Join(q.Failed, ", ")
	default:
		waiting := slices.IndexFunc(q.Waiting, func(t window.Ticket) bool { return t.Host == o.Ticket.Host })
		if values.Waiting, result.Msg = true, "waiting"; waiting >= 0 {
			result.Msg += " for " + cmp.Or(q.Obstacle(q.Waiting[waiting]), "a turn")
		}
		if values.Attempts >= turnAttempts {
			err = errors.New("gave up " + result.Msg)
		}
	}
	return result, err
}

// queue claims the budgets that the node's pods are under now, since earlier drains may have brought it others.
func (o workerTurnOptions) queue(ctx context.Context, file window.File) (q window.Queue, err error) {
	client, err := cluster.Connect(ctx, node.AdminConf, settingsDefaults.Settings.Timeout, o.Peers...)
	if err != nil {
		return q, err
	}
	ticket := o.Ticket
	if o.Drains != "" {
		demands, err := drain.Node{Client: client, Name: o.Drains}.Demands(ctx, o.PodSelector)
		if err != nil {
			return q, err
		}
		for _, demand := range demands {
			ticket.Claims = append(ticket.Claims, window.Claim{Name: "budget " + demand.Namespace + "/" + demand.Name, Amount: demand.Pods, Limit: demand.Spare})
		}
	}
	if _, err := file.Update(func(q *window.Queue) { q.Join(ticket) }); err != nil {
		return q, err
	}
	err = holdLock(ctx, client, o.RunID, func(ctx context.Context) (err error) {
		q, err = file.Await(ctx, ticket, time.Duration(o.Attempts+1)*turnPatience, controllerIsGone)
		return err
	})
	return q, err
}
