package preflight

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestRemovedAPIs(t *testing.T) {
	const metrics = `apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1
apiserver_requested_deprecated_apis{group="flowcontrol.apiserver.k8s.io",removed_release="1.32",resource="flowschemas",subresource="",version="v1beta3"} 1
apiserver_requested_deprecated_apis{group="flowcontrol.apiserver.k8s.io",removed_release="1.32",resource="flowschemas",subresource="status",version="v1beta3"} 1
apiserver_requested_deprecated_apis{group="later.k8s.io",removed_release="1.33",resource="things",subresource="",version="v1beta1"} 1
apiserver_storage_objects{resource="flowschemas.flowcontrol.apiserver.k8s.io"} 13
`
	assert.Equal(t, []apiUse{{api: api{"flowcontrol.apiserver.k8s.io", "v1beta3", "flowschemas"}, stored: 13}}, removedAPIs(metrics, version.MustParse("1.32.3")))
}

func TestTheControllerManagersOwnCallsAreNoClient(t *testing.T) {
	sample := func(metric, code, verb, scope string, count float64) string {
		return fmt.Sprintf(`apiserver_%s{code=%q,group="policy",resource="podsecuritypolicies",scope=%q,verb=%q,version="v1beta1"} %g`+"\n", metric, code, scope, verb, count)
	}
	calls := func(verb, scope string, count float64) string {
		return sample("request_total", "200", verb, scope, count)
	}
	open := func(count float64) string { return sample("longrunning_requests", "", "WATCH", "cluster", count) }
	stock := calls("LIST", "cluster", 1) + open(1)
	for name, test := range map[string]struct {
		metrics string
		client  bool
	}{
		"a new cluster":              {stock, false},
		"an old one":                 {calls("LIST", "cluster", 7) + calls("WATCH", "cluster", 1e6) + open(1), false},
		"a former leader":            {calls("LIST", "cluster", 1) + calls("WATCH", "cluster", 1) + open(0), false},
		"lists that failed":          {stock + sample("request_total", "500", "LIST", "cluster", 3), false},
		"a deleted namespace":        {stock + calls("LIST", "namespace", 2) + calls("DELETE", "namespace", 2), false},
		"a list that begins nothing": {calls("LIST", "cluster", 2) + open(1), true},
		"a second watcher":           {calls("LIST", "cluster", 2) + calls("WATCH", "cluster", 90) + open(2), true},
		"a reader":                   {stock + sample("request_total", "404", "GET", "resource", 1), true},
		"a writer":                   {stock + calls("APPLY", "resource", 1), true},
	} {
		const deprecated = `apiserver_requested_deprecated_apis{group="policy",removed_release="1.25",resource="podsecuritypolicies",subresource="",version="v1beta1"} 1`
		removed := removedAPIs(test.metrics+deprecated, version.MustParse("1.25.3"))
		require.Len(t, removed, 1)
		assert.Equal(t, test.client, removed[0].beyondControllers(), name)
	}
}

func TestControllersCallOnlyThePreferredVersion(t *testing.T) {
	fakeDiscovery := func(_ context.Context, path string, into any) error {
		return json.Unmarshal([]byte(map[string]string{
			"/apis/policy":         `{"versions": [{"groupVersion": "policy/v1", "version": "v1"}, {"groupVersion": "policy/v1beta1", "version": "v1beta1"}]}`,
			"/apis/policy/v1":      `{"resources": [{"name": "poddisruptionbudgets"}]}`,
			"/apis/policy/v1beta1": `{"resources": [{"name": "poddisruptionbudgets"}, {"name": "podsecuritypolicies"}]}`,
		}[path]), into)
	}
	assert.True(t, preferred(t.Context(), fakeDiscovery, api{"policy", "v1beta1", "podsecuritypolicies"}))
	assert.False(t, preferred(t.Context(), fakeDiscovery, api{"policy", "v1beta1", "poddisruptionbudgets"}))
	assert.False(t, preferred(t.Context(), fakeDiscovery, api{"unanswered", "v1beta1", "things"}))
}
