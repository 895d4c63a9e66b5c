package artifact

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	nginxImage   = "docker.io/library/nginx:1.28.0-alpine"
	nextNginx    = "docker.io/library/nginx:1.28.1-alpine"
	webImage     = "registry.lab.test/web:1"
	networkImage = "registry.lab.test/network:1"
	vipImage     = "ghcr.io/kube-vip/kube-vip:v1.0.3"
)

// kubeadm's health check runs "/pause -v" in a Job and waits for it to finish.
const pauseScript = `#!/bin/sh
[ $# -eq 0 ] || exit 0
trap 'exit 0' INT TERM
while :; do busybox sleep 86400 & wait; done
`

// image is one layer of its own on top of the base layer.
type image struct {
	name       string
	refs       []string
	entrypoint []string
	files      tree
}

func (b builder) addImages(ctx context.Context, c *Catalog, p *parts) error {
	root := filepath.Join(p.system, "root")
	baseFiles, err := baseTree(root)
	if err != nil {
		return err
	}
	base, err := b.layer(ctx, c, "base", baseFiles)
	if err != nil {
		return err
	}
	nginx := tree{"var/log/nginx/": {}, "var/lib/nginx/": {}, "usr/lib/nginx/stream.so": {Source: filepath.Join(p.system, "ngx_stream_module.so")}}
	if err := nginx.addLinked(root, "usr/sbin/nginx", filepath.Join(p.system, "nginx")); err != nil {
		return err
	}
	all := func(name string) (refs []string) {
		for _, r := range p.releases {
			refs = append(refs, r.Images[name])
		}
		return refs
	}
	standIn := func(name string, refs ...string) image {
		return image{name, refs, []string{"/" + name}, tree{name: {Source: filepath.Join(p.standIns, name)}}}
	}
	images := []image{
		{"nginx", []string{nginxImage}, []string{"nginx", "-g", "load_module /usr/lib/nginx/stream.so; daemon off;"}, nginx},
		// It is the same binary in an image with another digest.
		{"nginx", []string{nextNginx}, []string{"/usr/sbin/nginx", "-g", "load_module /usr/lib/nginx/stream.so; daemon off;"}, nginx},
		{"web", []string{webImage}, []string{"busybox", "httpd", "-f", "-p", "8080", "-h", "/www"}, tree{"www/index.html": {Text: "web\n"}}},
		standIn("kube-vip", vipImage), standIn("network", networkImage), standIn("coredns", all("coredns")...),
		{"pause", all("pause"), []string{"/pause"}, tree{"pause": {Text: pauseScript}}},
	}
	for version, program := range p.etcd {
		refs := []string{"quay.io/coreos/etcd:v" + version, "registry.k8s.io/etcd:" + version + "-0"}
		for _, r := range p.releases {
			if r.etcdVersion() == version {
				refs = append(refs, r.Images["etcd"])
			}
		}
		images = append(images, image{"etcd-" + version, refs, nil, tree{"usr/local/bin/etcd": {Source: program}}})
	}
	for _, r := range p.releases {
		for _, name := range imagePrograms {
			images = append(images, image{name + "-" + r.Version, []string{r.Images[name]}, nil, tree{"usr/local/bin/" + name: {Source: r.Program(name)}}})
		}
	}
	for _, img := range images {
		own, err := b.layer(ctx, c, img.name, img.files)
		if err != nil {
			return err
		}
		if err := c.addImage(img, base, own); err != nil {
			return err
		}
	}
	return nil
}

// baseTree has a shell, glibc for the dynamically linked Kubernetes programs, and what kube-proxy runs.
func baseTree(root string) (tree, error) {
	t := tree{
		"tmp/": {}, "run/": {},
		"bin": {Link: "usr/bin"}, "sbin": {Link: "usr/sbin"}, "lib": {Link: "usr/lib"},
		"lib64/ld-linux-x86-64.so.2": {Link: "/" + libDir + "/ld-linux-x86-64.so.2"},
		"usr/bin/sh":                 {Link: "busybox"},
	}
	for _, name := range []string{"usr/bin/busybox", "etc/passwd", "etc/group", "etc/protocols"} {
		t[name] = entry{Source: filepath.Join(root, name)}
	}
	for _, name := range []string{"iptables", "ip6tables"} {
		for _, suffix := range []string{"", "-save", "-restore"} {
			t["usr/sbin/"+name+suffix] = entry{Link: "xtables-nft-multi"}
		}
	}
	extensions, err := os.ReadDir(filepath.Join(root, libDir, "xtables"))
	errs := []error{err, t.addLibraries(root, "libc.so.6", "libdl.so.2", "libpthread.so.0", "libresolv.so.2")}
	for _, e := range extensions {
		errs = append(errs, t.addLibraries(root, path.Join("xtables", e.Name())))
	}
	for _, name := range []string{"usr/sbin/xtables-nft-multi", "usr/sbin/conntrack"} {
		errs = append(errs, t.addLinked(root, name, filepath.Join(root, name)))
	}
	return t, errors.Join(errs...)
}

func (c *Catalog) addImage(img image, layers ...v1.Descriptor) error {
	config := v1.ConfigFile{
		Architecture: "amd64", OS: "linux", RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: img.entrypoint, Env: []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin"}},
	}
	for _, l := range layers {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, l.Digest)
	}
	configBlob, err := c.addJSON(types.OCIConfigJSON, config)
	if err != nil {
		return err
	}
	manifest, err := c.addJSON(types.OCIManifestSchema1, v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: configBlob, Layers: layers})
	for _, ref := range img.refs {
		c.Images[ref] = manifest.Digest.String()
	}
	return err
}

func (c *Catalog) addJSON(mediaType types.MediaType, value any) (v1.Descriptor, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return v1.Descriptor{}, err
	}
	digest, size, err := v1.SHA256(bytes.NewReader(data))
	c.Blobs[digest.String()] = Content{Data: data}
	return v1.Descriptor{MediaType: mediaType, Digest: digest, Size: size}, err
}
