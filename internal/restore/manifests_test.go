package restore

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/internal/component/backup"
	"github.com/kuberefit/kuberefit/internal/host/node"
)

func TestOnlyTheManifestThatRanGoesBack(t *testing.T) {
	var archive []backup.Entry
	// In an archive's order. Each pod's image is the name of its file.
	for _, each := range [][2]string{
		{".etcd.yaml.old", "etcd"}, {".kube-controller-manager.yaml.parked", "kube-controller-manager"},
		{"kube-apiserver.old", "kube-apiserver"}, {"kube-apiserver.yaml", "kube-apiserver"}, {"kube-apiserver.yaml.bak", "kube-apiserver"},
		{"kube-controller-manager.yaml.bak", "kube-controller-manager"}, {"kube-vip.yml", "kube-vip"}, {"my-scheduler.yaml", "kube-scheduler"},
	} {
		pod := fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s, namespace: kube-system}\nspec: {containers: [{name: main, image: %s}]}\n", each[1], each[0])
		archive = append(archive, backup.Entry{Path: filepath.Join(node.ManifestDir, each[0]), Content: []byte(pod)})
	}
	written := map[string]string{}
	for _, entry := range placed(archive) {
		written[filepath.Base(entry.Path)] = manifestOf(entry).Image()
	}
	assert.Equal(t, map[string]string{
		".kube-apiserver.yaml.parked":          "kube-apiserver.yaml",
		".kube-controller-manager.yaml.parked": ".kube-controller-manager.yaml.parked",
		".kube-scheduler.yaml.parked":          "my-scheduler.yaml",
		"kube-vip.yml":                         "kube-vip.yml",
	}, written)
}
