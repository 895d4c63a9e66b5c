package node

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// Outdated returns the installed binaries that are not at the source's version.
func (h *Host) Outdated(source binaries.Source) []binaries.Binary {
	var outdated []binaries.Binary
	for _, binary := range h.Binaries {
		if binary.Version != source.Version {
			outdated = append(outdated, binary)
		}
	}
	return outdated
}

// KubeadmAt returns the path of a kubeadm of the source's version: the installed one, or a copy staged in dir.
func (h *Host) KubeadmAt(ctx context.Context, source binaries.Source, dir string) (string, error) {
	installed := h.Binary("kubeadm")
	if installed.Version == source.Version {
		return installed.Path, nil
	}
	paths, _, err := binaries.Stage(ctx, dir, source, installed)
	return paths["kubeadm"], err
}

// KeepKubeletFiles runs kubeadm, and then puts back the kubelet's files as they were. kubeadm rewrites them from the ConfigMap,
// where no plan shows it, no check sees it and no rollback undoes it. Its migrations of them are steps of the plan instead.
func (h *Host) KeepKubeletFiles(kubeadm func() error) error {
	if !h.KubeadmKubelet() {
		return kubeadm()
	}
	return keeping([]string{KubeadmKubeletDoc, kubeletconf.KubeadmFlags}, kubeadm)
}

// keeping also restores the files' times, by which the running kubelet is known to be current.
func keeping(paths []string, work func() error) (err error) {
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return !hostfs.IsRegular(path) }) {
		info, errInfo := os.Stat(path)
		text, errText := hostfs.Read(path)
		if errInfo != nil || errText != nil {
			return errors.Join(errInfo, errText)
		}
		defer func() {
			err = errors.Join(err, hostfs.Write(path, text, info.Mode()), os.Chtimes(path, time.Time{}, info.ModTime()))
		}()
	}
	return work()
}

// KubeletOverrides returns the settings in which the kubelet's file departs from the cluster's, when that file is
// the one that kubeadm rewrites on every upgrade.
func (h *Host) KubeletOverrides(clusterWide *config.Document) (map[string]any, error) {
	if !h.KubeadmKubelet() || clusterWide == nil {
		return nil, nil
	}
	file, err := kubeletconf.Read(kubeletconf.CommandLine{}, h.KubeletConfig)
	if err != nil {
		return nil, err
	}
	own, _ := file.Merged().(map[string]any)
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
		if value != "0s" && !merge.Same(value, shared[key]) {
			found[key] = value
		}
	}
	return found
}
