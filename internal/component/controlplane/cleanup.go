package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/component/addons"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// CleanUps are the optional chores after an upgrade.
type CleanUps struct {
	RemoveAnonymousAccess bool `json:"remove_anonymous_access"`
	ClearKubectlCache     bool `json:"clear_kubectl_cache"`
	ScaleDownCoreDNS      bool `json:"scale_down_coredns"`
}

const (
	cleanUpAction plan.Action = "clean-up"

	anonymousBinding = "anonymous-binding"
	kubectlCache     = "kubectl-cache"
)

// PlanCleanUps returns a step for each chore that is asked for and has something to do after the given steps.
func (n *Node) PlanCleanUps(ctx context.Context, chores CleanUps, steps []plan.Step) ([]plan.Step, error) {
	var planned []plan.Step
	add := func(subject, reason string) {
		planned = append(planned, plan.Step{Pass: plan.AddonsPass, Action: cleanUpAction, Node: n.Host.Name, Subject: subject, Reason: reason})
	}
	if chores.RemoveAnonymousAccess {
		bound, err := cluster.HasAnonymousBinding(ctx, n.Client)
		if err != nil {
			return nil, err
		}
		if bound {
			add(anonymousBinding, "anonymous callers can read cluster-info")
		}
	}
	if chores.ScaleDownCoreDNS {
		replicas, err := addons.CoreDNSReplicas(ctx, n.Client)
		if err != nil {
			return nil, err
		}
		if replicas > 0 {
			add(addons.CoreDNS, fmt.Sprintf("it is scaled to %d and should not run", replicas))
		}
	}
	// The cache is only out of date when an API server has changed.
	if chores.ClearKubectlCache && has(steps, plan.Restart) && len(kubectlCaches()) > 0 {
		add(kubectlCache, "it describes the earlier API server")
	}
	return planned, nil
}

func (r *run) cleanUp(ctx context.Context, subject string) error {
	switch subject {
	case anonymousBinding:
		return cluster.RemoveAnonymousBinding(ctx, r.Client)
	case addons.CoreDNS:
		return addons.ScaleDownCoreDNS(ctx, r.Client)
	}
	var problems []error
	for _, dir := range kubectlCaches() {
		problems = append(problems, os.RemoveAll(dir))
	}
	return errors.Join(problems...)
}

func kubectlCaches() []string {
	home, err := os.UserHomeDir()
	var found []string
	for _, name := range []string{"cache", "http-cache"} {
		if dir := ExistingDir(filepath.Join(home, ".kube", name)); err == nil && dir != "" {
			found = append(found, dir)
		}
	}
	return found
}
