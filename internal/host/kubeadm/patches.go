package kubeadm

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

// writePatches fills dir with the user's patches and ours. kubeadm applies them in name order, and "~" sorts last.
func (t *Tool) writePatches(dir string, u Upgrade) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if u.PatchesDir != "" {
		if err := copyFiles(u.PatchesDir, dir); err != nil {
			return fmt.Errorf("read the patches: %w", err)
		}
	}
	ours := map[string]any{}
	if len(u.KubeletOverrides) > 0 && t.release().kubeletPatches {
		ours["kubeletconfiguration~kuberefit+merge.json"] = u.KubeletOverrides
	}
	if len(u.APIServerCommand) > 0 {
		container := map[string]any{"name": "kube-apiserver", "command": u.APIServerCommand}
		ours["kube-apiserver~kuberefit+strategic.json"] = map[string]any{"spec": map[string]any{"containers": []any{container}}}
	}
	for name, patch := range ours {
		text, err := json.Marshal(patch)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), text, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func copyFiles(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		text, err := hostfs.Read(filepath.Join(from, entry.Name()))
		if err == nil {
			err = os.WriteFile(filepath.Join(to, entry.Name()), text, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
