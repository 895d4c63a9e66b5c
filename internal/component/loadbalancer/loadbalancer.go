// Package loadbalancer changes the image of the static pod through which Kubespray's workers reach the API.
package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/component/controlplane"
	"github.com/kuberefit/kuberefit/internal/desired/inventory"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// Update is a change of that pod.
type Update struct {
	plan.StaticPod
	path          string
	present, next *staticpod.Manifest
}

// Observe returns nil when the node has no such pod, or nothing changes.
func Observe(software inventory.Software) (*Update, error) {
	for _, each := range [][2]string{{"nginx", "nginx-proxy"}, {"haproxy", "haproxy"}} {
		u, wanted := &Update{path: filepath.Join(node.ManifestDir, each[1]+".yml")}, software.Image(each[0])
		if wanted.Repository+wanted.Tag == "" {
			continue
		}
		var err error
		if u.present, err = staticpod.Read(u.path); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if image, variable := wanted.Over(u.present.Image()); variable != "" {
			u.StaticPod = plan.StaticPod{Name: each[1], Changes: []config.Change{{Path: "image", Before: u.present.Image(), After: image, Source: variable}}}
			u.next, err = u.present.WithImage(image)
			return u, err
		}
	}
	return nil, nil
}

// Image is the new one.
func (u *Update) Image() string { return u.next.Image() }

// Apply puts the earlier manifest back unless the kubelet's credential then reaches the API.
func (u *Update) Apply(ctx context.Context, m *controlplane.Machine) error {
	const patience = 30 * time.Second
	if err := m.Pods.Replace(ctx, u.path, u.next); err != nil {
		return err
	}
	failure := await.Until(ctx, min(patience, m.Timeout), "the API to answer through the new "+u.Name, m.Pods.Credentials.Ready)
	if failure == nil || ctx.Err() != nil {
		return failure
	}
	if err := m.Pods.Replace(ctx, u.path, u.present); err != nil {
		return fmt.Errorf("%w\nGoing back failed too: %w", failure, err)
	}
	return fmt.Errorf("%w\n%s runs its earlier image again", failure, u.Name)
}
