package cri

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"time"

	api "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kuberefit/kuberefit/internal/host/registry"
)

const (
	pullAttempts = 3
	pullTimeout  = 10 * time.Minute
)

// loginRefused matches the runtimes' words for it. None has a status code of its own.
var loginRefused = regexp.MustCompile(`(?i)unauthorized|forbidden|access denied|denied: |authentication required|authorization failed|no basic auth`)

// Logins returns those to try for an image.
type Logins func(ctx context.Context, image string) ([]registry.Login, error)

// Pull fetches the images that the node lacks and returns their names. It names every image that failed.
// left has the addons' images that need a login which only their pods can have.
func (r *Runtime) Pull(ctx context.Context, images []string, logins Logins) (pulled, left []string, err error) {
	missing, err := r.Missing(ctx, images)
	for _, image := range missing {
		switch failure := r.pull(ctx, image, logins); {
		case failure == nil:
			pulled = append(pulled, image)
		case r.podMayPull(ctx, image, failure):
			left = append(left, image)
		default:
			err = errors.Join(err, r.failed("pull "+image, failure))
		}
	}
	return pulled, left, err
}

// pull tries first with no login, since the runtime may have its own.
func (r *Runtime) pull(ctx context.Context, image string, logins Logins) error {
	ctx, cancel := context.WithTimeoutCause(ctx, pullTimeout, errors.New("the pull did not finish in "+pullTimeout.String()))
	defer cancel()
	failure := r.pullAs(ctx, image, nil)
	if failure == nil {
		return nil
	}
	found, trouble := logins(ctx, image)
	for _, login := range found {
		err := r.pullAs(ctx, image, &api.AuthConfig{Username: login.Username, Password: login.Password})
		if err == nil {
			return nil
		}
		// What the registry said to a login that it took, such as "not found", is the better reason.
		if loginRefused.MatchString(failure.Error()) {
			failure = err
		}
	}
	if loginRefused.MatchString(failure.Error()) {
		failure = fmt.Errorf("%w (the image's name is wrong, or the kubelet has no valid login for it: %d tried)", failure, len(found))
	}
	return errors.Join(context.Cause(ctx), failure, trouble)
}

func (r *Runtime) pullAs(ctx context.Context, image string, auth *api.AuthConfig) (err error) {
	for range pullAttempts {
		// Repeating a wrong password could lock its account.
		if _, err = r.images.PullImage(ctx, &api.PullImageRequest{Image: &api.ImageSpec{Image: image}, Auth: auth}); err == nil || auth != nil && loginRefused.MatchString(err.Error()) {
			break
		}
	}
	return err
}

// podMayPull allows for an addon's imagePullSecrets, which a static pod cannot have. Public registries also ask for
// a login when a name is mistyped, so the node must have had an image from the same place before.
func (r *Runtime) podMayPull(ctx context.Context, image string, failure error) bool {
	place, name := path.Split(registry.Repository(image))
	if name != "kube-proxy" && name != "coredns" || !loginRefused.MatchString(failure.Error()) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	present, _ := r.images.ListImages(ctx, &api.ListImagesRequest{})
	return slices.ContainsFunc(present.GetImages(), func(other *api.Image) bool {
		return slices.ContainsFunc(other.RepoTags, func(tag string) bool { return path.Dir(tag)+"/" == place })
	})
}
