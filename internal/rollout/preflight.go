package rollout

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/drain"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/internal/rollout/preflight"
	"github.com/kuberefit/kuberefit/internal/visit/history"
	"github.com/kuberefit/kuberefit/internal/visit/lock"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// SettledPlan plans from a control-plane node, and does so again for a while as long as the plan is unsettled: a run may come straight after a restart.
func (r *Run) SettledPlan(ctx context.Context, unsettled func(plan.Plan) bool) (plan.Plan, error) {
	const settling = 20 * time.Second
	client, err := cluster.Connect(ctx, node.AdminConf, r.Steering.Timeout, r.Peers()...)
	if err != nil {
		return plan.Plan{}, err
	}
	for deadline := time.Now().Add(min(settling, r.Steering.Timeout)); ; time.Sleep(time.Second) {
		planned, err := r.checkedPlan(ctx, client)
		if err != nil || !unsettled(planned) || time.Now().After(deadline) {
			return planned, err
		}
	}
}

// checkedPlan observes, plans, and adds what preflight finds against that plan.
func (r *Run) checkedPlan(ctx context.Context, client *kube.Client) (plan.Plan, error) {
	observed, err := r.Observe(ctx, client)
	if err != nil {
		return plan.Plan{}, err
	}
	if r.History, err = history.Read(ctx, client); err != nil {
		return plan.Plan{}, err
	}
	if r.Holder, err = (lock.Lock{Client: client}).Holder(ctx); err != nil {
		return plan.Plan{}, err
	}
	observed.Findings = r.checkInventory(observed)
	draft, err := r.Plan(observed)
	if err != nil {
		return plan.Plan{}, err
	}
	manifests, err := staticpod.Load(node.ManifestDir)
	if err == nil && manifests[staticpod.APIServer] == nil {
		err = errors.New("the first host in kube_control_plane runs no API server")
	}
	if err != nil {
		return plan.Plan{}, err
	}
	draining := map[string]inventory.Draining{}
	var requesting []string
	for _, member := range r.Members {
		if draining[member.Name] = member.Draining; member.RequestsCertificate {
			requesting = append(requesting, member.Name)
		}
	}
	r.evictions = map[string]int{}
	found, err := preflight.Cluster{
		Client: client, Observed: observed, Plan: draft, Draining: draining, APIServer: manifests[staticpod.APIServer], BackupDir: backup.Dir(node.DefaultState),
		EtcdHosts: r.etcdHosts(), External: manifests[staticpod.Etcd] == nil, DrainSeconds: r.drainSeconds, Evictions: r.evictions,
		Nodes: r.objects, Health: r.Speaker().Health, RequestCertificates: requesting,
	}.Check(ctx)
	if err != nil {
		return plan.Plan{}, err
	}
	observed.Findings = append(observed.Findings, found...)
	return r.Plan(observed)
}

// checkInventory lets a run go on without a worker that is dead to the cluster too.
func (r *Run) checkInventory(observed plan.Cluster) []plan.Finding {
	var found []plan.Finding
	members, unreachable, dead := r.byName(), slices.Clone(r.Unreachable), map[string]bool{}
	for _, object := range r.objects {
		dead[object.Name] = !drain.NodeReady(object)
	}
	for _, n := range observed.Nodes {
		switch _, isMember := members[n.Name]; {
		case isMember:
		case dead[n.Name] && n.ControlPlane == nil:
			unreachable = slices.DeleteFunc(unreachable, func(host string) bool { return sameHost(host, n.Name) })
			found = append(found, plan.Finding{Check: plan.BrokenCheck, Node: n.Name, Message: "it is not Ready, and is left out of this run; run again when it is back"})
		case !r.Limited && len(r.Unreachable) == 0 && !n.Kubelet.IsZero():
			found = append(found, plan.Finding{Check: plan.NodeCheck, Node: n.Name, Message: "the inventory has no host for this Node, so it stays as it is; add one"})
		}
	}
	for _, host := range unreachable {
		found = append(found, plan.Finding{Check: plan.UnreachableCheck, Node: host, Blocking: true, Message: "Ansible cannot reach it; repair it, or add unreachable to refit_waive to go on without it"})
	}
	return found
}

// sameHost allows for a domain that only the inventory or only the Node has.
func sameHost(a, b string) bool { return shortName(a) == shortName(b) }

func shortName(host string) string {
	if net.ParseIP(host) != nil {
		return host
	}
	return strings.ToLower(strings.Split(host, ".")[0])
}
