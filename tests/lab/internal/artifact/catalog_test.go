package artifact

import (
	"net/http"
	"net/http/httptest"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCatalogServesAnImageOnlyUnderItsOwnName(t *testing.T) {
	c := newCatalog()
	require.NoError(t, c.addImage(image{refs: []string{"quay.io/coreos/etcd:v3.5.21"}, entrypoint: []string{"etcd"}}))
	get := func(url string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		c.ServeHTTP(w, httptest.NewRequest(http.MethodGet, url, nil))
		return w
	}

	tagged := get("/v2/coreos/etcd/manifests/v3.5.21?ns=quay.io")
	require.Equal(t, http.StatusOK, tagged.Code)
	assert.Equal(t, tagged.Body.String(), get("/v2/coreos/etcd/manifests/"+tagged.Header().Get("Docker-Content-Digest")).Body.String())
	manifest, err := v1.ParseManifest(tagged.Body)
	require.NoError(t, err)
	config, err := v1.ParseConfigFile(get("/v2/coreos/etcd/blobs/" + manifest.Config.Digest.String()).Body)
	require.NoError(t, err)
	assert.Equal(t, []string{"etcd"}, config.Config.Entrypoint)

	for _, url := range []string{"/v2/coreos/etcd/manifests/v3.5.21?ns=docker.io", "/v2/coreos/etcd/manifests/v3.5.22?ns=quay.io", "/etc/passwd"} {
		assert.Equal(t, http.StatusNotFound, get(url).Code, url)
	}
}

func TestReleaseImages(t *testing.T) {
	r := Release{Images: parseImages("registry.k8s.io/coredns/coredns:v1.12.1\nregistry.k8s.io/etcd:3.6.5-0\n")}
	assert.Equal(t, "v1.12.1", r.Tag("coredns"))
	assert.Equal(t, "3.6.5", r.etcdVersion())
}
