package controlplane

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestAChangeInAManifestNamesItsVariable(t *testing.T) {
	wants := []merge.Want{
		{Variable: "api_level", Path: merge.At("apiServer.extraArgs").Flag("v"), Value: []any{"2"}, Mode: merge.Set},
		{Variable: "scheduler_level", Path: merge.At("scheduler.extraArgs").Flag("v"), Value: []any{"2"}, Mode: merge.Set},
		{Variable: "etcd_quota", Path: merge.At("etcd.local.extraArgs").Flag("quota"), Value: []any{"2"}, Mode: merge.Set},
		{Variable: "audit", Path: merge.At("apiServer.extraVolumes").Item("logs").Key("hostPath"), Value: "/logs", Mode: merge.Set},
		{Variable: "repository", Path: merge.At("imageRepository"), Value: "mirror", Mode: merge.Set},
		{Variable: "etcd_tag", Path: merge.At("etcd.local.imageTag"), Value: "3.6.4", Mode: merge.Set},
	}
	d := &Desired{overlay: &overlay.Overlay{Outcome: &inventory.Outcome{Documents: map[inventory.Doc]merge.Result{
		inventory.Cluster: merge.Merge(nil, wants, nil, merge.Options{}),
	}}}}
	d.Upgrade.Version = version.MustParse("1.34.3")
	for _, c := range []struct{ component, path, before, after, want string }{
		{staticpod.APIServer, "--v", "", "2", "api_level"},
		{staticpod.Scheduler, "--v", "", "2", "scheduler_level"},
		{staticpod.ControllerManager, "--v", "", "2", ""},
		{staticpod.APIServer, "--vmodule", "", "2", ""},
		{staticpod.Etcd, "--quota", "", "2", "etcd_quota"},
		{staticpod.APIServer, "volumeMounts.logs.mountPath", "", "/logs", "audit"},
		{staticpod.APIServer, "spec.volumes.logs.hostPath.path", "", "/logs", "audit"},
		{staticpod.Etcd, "image", "etcd:3.5.0", "etcd:3.6.4", "etcd_tag"},
		{staticpod.APIServer, "image", "origin/api:v1.34.3", "mirror/api:v1.34.3", "repository"},
		{staticpod.APIServer, "image", "mirror/api:v1.33.4", "mirror/api:v1.34.3", "kube_version"},
	} {
		changes := []config.Change{{Path: c.path, Before: c.before, After: c.after}}
		attribute(d, observation(plan.ControlPlane{StaticPods: []plan.StaticPod{{Name: c.component, Changes: changes}}}))
		assert.Equal(t, c.want, changes[0].Source, "%s %s", c.component, c.path)
	}
}
