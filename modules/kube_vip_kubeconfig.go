package main

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/kuberefit/kuberefit/internal/component/kubevip"
	"github.com/kuberefit/kuberefit/pkg/module"
	"github.com/kuberefit/kuberefit/pkg/version"
)

type kubeVIPOptions struct {
	FirstControlPlane bool            `json:"first_control_plane"`
	Joining           bool            `json:"joining"`
	Version           version.Version `json:"version"`
	KubeConfigDir     string          `json:"kube_config_dir" module:"path"`
	KubeletConfig     string          `json:"kubelet_config" module:"path"`
	Manifest          string          `json:"manifest" module:"path"`
	LeastPrivilege    bool            `json:"least_privilege"`
}

var kubeVIPDefaults = kubeVIPOptions{KubeConfigDir: "/etc/kubernetes", KubeletConfig: "/var/lib/kubelet/config.yaml"}

func kubeVIPKubeconfig(ctx context.Context, call *module.Call) (module.Result, error) {
	options := kubeVIPDefaults
	err := call.Options(&options)
	if err != nil {
		return module.Result{}, err
	}
	var manifest *kubevip.Manifest
	if options.Manifest != "" {
		manifest, err = kubevip.ReadManifest(options.Manifest)
		if call.CheckMode && errors.Is(err, fs.ErrNotExist) {
			call.Warn("%s does not exist. A real run fails, unless an earlier task writes it.", options.Manifest)
		} else if err != nil {
			return module.Result{}, err
		}
	}
	choice, err := kubevip.Choose(ctx, kubevip.Node{
		FirstControlPlane: options.FirstControlPlane,
		Joining:           options.Joining,
		Version:           options.Version,
		ConfigDir:         options.KubeConfigDir,
		KubeletConfig:     options.KubeletConfig,
		LeastPrivilege:    options.LeastPrivilege,
	}, manifest)
	if err != nil {
		return module.Result{}, err
	}
	for _, warning := range choice.Warnings {
		call.Warn("%s", warning)
	}

	name := filepath.Base(choice.Path)
	result := module.Result{
		Msg:      "kube-vip uses " + name + ": " + choice.Reason,
		Verbatim: true,
		Facts:    map[string]any{"kube_vip_admin_conf": name},
		Values:   map[string]string{"admin_conf": name, "path": choice.Path},
	}
	if manifest != nil {
		result.Changed, err = manifest.Point(choice, call.CheckMode)
	}
	if result.Changed {
		// Only the path is shown, since the rest of the manifest may hold BGP passwords.
		const field = "hostPath:\n  path: "
		result.Diffs = []module.Diff{{Header: options.Manifest, Before: field + manifest.HostPath + "\n", After: field + choice.Path + "\n"}}
	}
	return result, err
}
