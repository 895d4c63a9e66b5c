package preflight

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// ClusterAhead runs the cluster's checks of a minor version that need neither a plan nor its binaries.
func ClusterAhead(ctx context.Context, client *kube.Client, servers []cluster.APIServer, to version.Version) []plan.Finding {
	var found findings
	c := Cluster{Client: client, Plan: plan.Plan{To: to}}
	c.checkRemovedAPIs(ctx, servers, &found)
	c.checkNetworkPlugin(ctx, &found)
	return found
}

// HostAhead is the same for a node, whose kubelet would start with these settings.
func HostAhead(machine *controlplane.Machine, kubelet kubeletconf.Sources, to version.Version) []plan.Finding {
	var found findings
	Host{Machine: machine, Source: binaries.Source{Version: to}}.checkKernel(kubelet, &found)
	return found
}
