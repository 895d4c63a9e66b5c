package preflight

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

var (
	apiMetric   = regexp.MustCompile(`(?m)^apiserver_(requested_deprecated_apis|request_total|longrunning_requests|storage_objects)\{(.*)\} (\S+)$`)
	metricLabel = regexp.MustCompile(`(\w+)="([^"]*)"`)
)

// api is a resource at one version.
type api struct{ group, version, resource string }

func (a api) String() string {
	return strings.TrimPrefix(a.group+"/"+a.version, "/") + " " + a.resource
}

// apiUse is what an API server has counted since it started.
type apiUse struct {
	api
	// lists and watches span all namespaces, and watches includes the open ones.
	lists, watches, open, others, stored float64
}

// beyondControllers reports whether a resource has seen more than the controller manager does to every one that is served.
// Its garbage collector and quota controller share one watch, and list only to begin a watch.
func (u apiUse) beyondControllers() bool { return u.others > 0 || u.open > 1 || u.lists > u.watches }

func (c Cluster) checkRemovedAPIs(ctx context.Context, servers []cluster.APIServer, found *findings) {
	for _, server := range servers {
		var metrics []byte
		direct, err := c.Client.At(server.Endpoint)
		if err == nil && server.Problem == nil {
			metrics, err = direct.Text(ctx, "/metrics")
		}
		if err != nil {
			found.warn(plan.RemovedAPICheck, server.Node, "unverified: its metrics cannot be read (%v)", err)
		}
		for _, use := range removedAPIs(string(metrics), c.Plan.To) {
			if use.beyondControllers() || !preferred(ctx, direct.Get, use.api) {
				found.refuse(plan.RemovedAPICheck, server.Node, "a client has called %s since the API server started, and %s drops it; move the client to a newer API, then add removed-api to refit_waive", use.api, c.Plan.To)
			} else if use.stored > 0 {
				found.warn(plan.RemovedAPICheck, server.Node, "%s drops %s, of which the cluster has %.0f; take them out of the manifests and charts that made them", c.Plan.To, use.api, use.stored)
			}
		}
	}
}

// preferred reports whether discovery offers a resource first at that version, which is the one that Kubernetes' own controllers call.
func preferred(ctx context.Context, get func(ctx context.Context, path string, into any) error, a api) bool {
	var group metav1.APIGroup
	if a.group == "" || get(ctx, "/apis/"+a.group, &group) != nil {
		return false
	}
	for _, offered := range group.Versions {
		var list metav1.APIResourceList
		if get(ctx, "/apis/"+offered.GroupVersion, &list) != nil {
			return false
		}
		if slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == a.resource }) {
			return offered.Version == a.version
		}
	}
	return false
}

// removedAPIs returns those that have been called and that the target no longer serves.
func removedAPIs(metrics string, target version.Version) []apiUse {
	var removed []api
	uses, stored := map[api]apiUse{}, map[string]float64{}
	for _, line := range apiMetric.FindAllStringSubmatch(metrics, -1) {
		labels := map[string]string{}
		for _, label := range metricLabel.FindAllStringSubmatch(line[2], -1) {
			labels[label[1]] = label[2]
		}
		count, _ := strconv.ParseFloat(line[3], 64)
		key := api{labels["group"], labels["version"], labels["resource"]}
		use := uses[key]
		switch metric, request := line[1], labels["verb"]+" "+labels["scope"]; {
		case metric == "requested_deprecated_apis":
			if release, err := version.Parse(labels["removed_release"] + ".0"); err == nil && release.Minor() <= target.Minor() && !slices.Contains(removed, key) {
				removed = append(removed, key)
			}
		case metric == "storage_objects":
			stored[key.resource] = count
		case request == "WATCH cluster":
			if use.watches += count; metric == "longrunning_requests" {
				use.open += count
			}
		case request == "LIST cluster":
			if labels["code"] == "200" { // One that failed is repeated before any watch.
				use.lists += count
			}
		case request == "LIST namespace" || request == "DELETE namespace": // So does the namespace controller empty one.
		default:
			use.others += count
		}
		uses[key] = use
	}
	var all []apiUse
	for _, key := range removed {
		use := uses[key]
		use.api, use.stored = key, stored[key.resource+"."+key.group]
		all = append(all, use)
	}
	return all
}
