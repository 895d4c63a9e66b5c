package cri

import (
	"context"
	"encoding/json"
	"path"
	"strings"

	api "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kuberefit/kuberefit/pkg/version"
)

// ImageRefs returns the id and the digests by which the node knows an image, or none when it lacks the image.
func (r *Runtime) ImageRefs(ctx context.Context, image string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := r.images.ImageStatus(ctx, &api.ImageStatusRequest{Image: &api.ImageSpec{Image: image}})
	if err != nil || answer.Image == nil {
		return nil, r.failed("look up "+image, err)
	}
	return append(answer.Image.RepoDigests, answer.Image.Id), nil
}

// Missing returns those of the images that the node lacks.
func (r *Runtime) Missing(ctx context.Context, images []string) ([]string, error) {
	var missing []string
	for _, image := range images {
		refs, err := r.ImageRefs(ctx, image)
		if err != nil {
			return nil, err
		}
		if len(refs) == 0 {
			missing = append(missing, image)
		}
	}
	return missing, nil
}

// Tags returns the tagged names of all images that the node has.
func (r *Runtime) Tags(ctx context.Context) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list, err := r.images.ListImages(ctx, &api.ListImagesRequest{})
	for _, image := range list.GetImages() {
		names = append(names, image.RepoTags...)
	}
	return names, r.failed("list images", err)
}

// Tag returns an image's tag, or "" when it has none.
func Tag(image string) string {
	image, _, _ = strings.Cut(image, "@")
	_, tag, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	return tag
}

// TagVersion returns the version in an image's tag, or zero when it has none.
// The "-0" of etcd's tags counts rebuilds and is no pre-release.
func TagVersion(image string) version.Version {
	// A tag cannot hold the "+" of build metadata, so kubeadm writes "_".
	tag, _, _ := strings.Cut(Tag(image), "_")
	if release, suffix, ok := strings.Cut(tag, "-"); ok && strings.Trim(suffix, "0123456789") == "" {
		tag = release
	}
	parsed, _ := version.Parse(tag)
	return parsed
}

// SandboxImage returns the image with which the runtime starts each pod, or "" when that cannot be told.
func (r *Runtime) SandboxImage(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	status, err := r.containers.Status(ctx, &api.StatusRequest{Verbose: true})
	var config struct{ SandboxImage string }
	if _ = json.Unmarshal([]byte(status.GetInfo()["config"]), &config); err != nil || config.SandboxImage != "" { // Its shape is up to the runtime.
		return config.SandboxImage, r.failed("ask for its status", err)
	}
	// containerd 2.0 and cri-dockerd do not tell.
	list, err := r.images.ListImages(ctx, &api.ListImagesRequest{})
	for _, image := range list.GetImages() {
		if len(image.RepoTags) > 0 && strings.HasPrefix(path.Base(image.RepoTags[0]), "pause:") {
			return image.RepoTags[0], nil
		}
	}
	return "", r.failed("list images", err)
}
