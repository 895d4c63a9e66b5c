package artifact

import (
	"bytes"
	"net/http"
	"os"
	"regexp"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

// Catalog is a read-only web site: release files, apt repositories and an image registry.
// It survives JSON, so that one process can build it and another serve it.
type Catalog struct {
	// Files maps a URL path to its content.
	Files map[string]Content
	// Images maps a full reference to the digest of its manifest.
	Images map[string]string
	// Blobs maps a digest to a manifest, a config or a layer.
	Blobs map[string]Content
}

// Content is the file at Path, or else Data.
type Content struct {
	Path string `json:",omitempty"`
	Data []byte `json:",omitempty"`
	// Digest stands for the SHA-256 of the file, which is worked out on request.
	Digest bool `json:",omitempty"`
}

func newCatalog() *Catalog {
	return &Catalog{Files: map[string]Content{}, Images: map[string]string{}, Blobs: map[string]Content{}}
}

func (c *Catalog) addRelease(r Release) error {
	c.Files["/release/stable-"+topology.Minor(r.Version)+".txt"] = Content{Data: []byte("v" + r.Version)}
	for _, name := range nodePrograms {
		sum, err := os.ReadFile(r.Program(name + ".sha256"))
		if err != nil {
			return err
		}
		url := "/release/v" + r.Version + "/bin/linux/amd64/" + name
		c.Files[url] = Content{Path: r.Program(name)}
		c.Files[url+".sha256"] = Content{Data: sum}
	}
	for _, name := range imagePrograms {
		url := "/release/v" + r.Version + "/bin/linux/amd64/" + name
		c.Files[url], c.Files[url+".sha256"] = Content{Path: r.Program(name)}, Content{Path: r.Program(name), Digest: true}
	}
	return nil
}

var registryPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)

func (c *Catalog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/v2/" {
		return
	}
	content, found := c.Files[r.URL.Path]
	if m := registryPath.FindStringSubmatch(r.URL.Path); m != nil {
		repository, kind, digest := m[1], m[2], m[3]
		// containerd tells a mirror in "ns" which registry it stands in for.
		if tagged, ok := c.Images[currentRegistry(r.URL.Query().Get("ns")+"/")+repository+":"+digest]; ok {
			digest = tagged
		}
		if content, found = c.Blobs[digest]; found && kind == "manifests" {
			w.Header().Set("Content-Type", string(types.OCIManifestSchema1))
			w.Header().Set("Docker-Content-Digest", digest)
		}
	}
	switch {
	case !found:
		http.NotFound(w, r)
	case content.Digest:
		sum, _, _ := hashFile(content.Path) // The client refuses an empty one.
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader([]byte(sum.Hex)))
	case content.Path != "":
		http.ServeFile(w, r, content.Path)
	default:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content.Data))
	}
}

func hashFile(path string) (v1.Hash, int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return v1.Hash{}, 0, err
	}
	defer func() { _ = f.Close() }()
	return v1.SHA256(f)
}
