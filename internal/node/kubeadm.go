package node

import (
	"context"
	"reflect"

	"github.com/kuberefit/kuberefit/internal/binaries"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// Outdated returns the installed programs that are not at the source's version.
func (h *Host) Outdated(source binaries.Source) []binaries.Program {
	var outdated []binaries.Program
	for _, program := range h.Programs {
		if program.Version != source.Version {
			outdated = append(outdated, program)
		}
	}
	return outdated
}

// KubeadmAt returns the path of a kubeadm of the source's version: the installed one, or a copy staged in dir.
func (h *Host) KubeadmAt(ctx context.Context, source binaries.Source, dir string) (string, error) {
	installed := h.Program("kubeadm")
	if installed.Version == source.Version {
		return installed.Path, nil
	}
	paths, _, err := binaries.Stage(ctx, dir, source, installed)
	return paths["kubeadm"], err
}

// KubeletOverrides returns the settings in which the kubelet's file departs from the cluster's, when that file is
// the one that kubeadm rewrites on every upgrade.
func (h *Host) KubeletOverrides(clusterWide *config.Document) (map[string]any, error) {
	if !h.KubeadmKubelet() || clusterWide == nil {
		return nil, nil
	}
	file, err := ReadConfig(h.KubeletConfig)
	if err != nil {
		return nil, err
	}
	own, _ := file.Find(config.Kubelet).Get().(map[string]any)
	shared, _ := clusterWide.Get().(map[string]any)
	delete(own, "containerRuntimeEndpoint") // kubeadm carries it over itself.
	return departures(own, shared), nil
}

func departures(own, shared map[string]any) map[string]any {
	found := map[string]any{}
	for key, value := range own {
		if nested, isMap := value.(map[string]any); isMap {
			sharedNested, _ := shared[key].(map[string]any)
			if inner := departures(nested, sharedNested); len(inner) > 0 {
				found[key] = inner
			}
			continue
		}
		// kubeadm writes a duration that is not set as 0s.
		if value != "0s" && !reflect.DeepEqual(value, shared[key]) {
			found[key] = value
		}
	}
	return found
}
