package controlplane

import (
	"context"

	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/registry"
)

// Pull fetches the images that the node lacks, with the kubelet's logins where they are needed, and returns their names.
func (m *Machine) Pull(ctx context.Context, images []string) ([]string, error) {
	pulled, left, err := m.Runtime.Pull(ctx, images, func(ctx context.Context, image string) ([]registry.Login, error) {
		service, err := node.KubeletService(ctx)
		if err != nil {
			return nil, err
		}
		return registry.OfKubelet("/proc/"+service.PID, service.Flag).Logins(ctx, image)
	})
	for _, image := range left {
		m.Warn("%s has no login for %s, so the kubelet will pull it with the pod's imagePullSecrets", m.Host.Name, image)
	}
	return pulled, err
}
