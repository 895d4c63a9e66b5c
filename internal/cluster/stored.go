package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kuberefit/kuberefit/internal/kube"
	"github.com/kuberefit/kuberefit/pkg/config"
)

// Slot is the place of a configuration document in a ConfigMap of kube-system.
type Slot struct {
	ConfigMap, Key string
	Kind           config.Kind
}

// The documents that kubeadm stores.
var (
	KubeadmConfig = Slot{"kubeadm-config", "ClusterConfiguration", config.Cluster}
	KubeletConfig = Slot{"kubelet-config", "kubelet", config.Kubelet}
	ProxyConfig   = Slot{"kube-proxy", "config.conf", config.KubeProxy}
)

func (s Slot) path() string { return "/api/v1/namespaces/kube-system/configmaps/" + s.ConfigMap }

// Read returns the stored document, or nil when the ConfigMap does not exist.
func (s Slot) Read(ctx context.Context, client *kube.Client) (*config.Document, error) {
	var configMap corev1.ConfigMap
	found, err := Find(ctx, client, s.path(), &configMap)
	if !found {
		return nil, err
	}
	return s.Parse(configMap.Data)
}

// Parse finds the document in a ConfigMap's data.
func (s Slot) Parse(data map[string]string) (*config.Document, error) {
	name := fmt.Sprintf("ConfigMap kube-system/%s, key %s", s.ConfigMap, s.Key)
	file, err := config.Parse(name, []byte(data[s.Key]))
	if err != nil {
		return nil, err
	}
	if file.Find(s.Kind) == nil {
		return nil, fmt.Errorf("%s holds no %s", name, s.Kind)
	}
	return file.Find(s.Kind), nil
}

// Write replaces the document and leaves the ConfigMap's other keys alone.
func (s Slot) Write(ctx context.Context, client *kube.Client, document *config.Document) error {
	return Merge(ctx, client, s.path(), map[string]any{"data": map[string]string{s.Key: string(document.Render())}})
}

// Find reads an object, riding out a restart of the API server, and reports whether it exists.
func Find(ctx context.Context, client *kube.Client, path string, into any) (bool, error) {
	err := kube.Retry(ctx, func(ctx context.Context) error { return client.Get(ctx, path, into) })
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("read %s: %w", path, err)
	}
	return err == nil, nil
}

// Merge applies a strategic merge patch, riding out a restart of the API server.
func Merge(ctx context.Context, client *kube.Client, path string, patch any) error {
	err := kube.Retry(ctx, func(ctx context.Context) error {
		return client.Patch(ctx, path, types.StrategicMergePatchType, patch, nil)
	})
	if err != nil {
		return fmt.Errorf("update %s: %w", path, err)
	}
	return nil
}
