package cluster

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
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

const configMaps = "/api/v1/namespaces/kube-system/configmaps"

func (s Slot) path() string { return configMaps + "/" + s.ConfigMap }

// Read returns the stored document, or nil when the ConfigMap does not exist.
func (s Slot) Read(ctx context.Context, client *kube.Client) (*config.Document, error) {
	var configMap corev1.ConfigMap
	found, err := Find(ctx, client, s.path(), &configMap)
	if !found {
		return nil, err
	}
	return s.parse(configMap.Data)
}

// ReadKubeadmConfig returns the stored ClusterConfiguration and the version in it.
func ReadKubeadmConfig(ctx context.Context, client *kube.Client) (*config.Document, version.Version, error) {
	stored, err := KubeadmConfig.Read(ctx, client)
	if err == nil && stored == nil {
		err = errors.New("the ConfigMap kube-system/kubeadm-config is missing; recreate it with `kubeadm init phase upload-config kubeadm --config <file>`")
	}
	if err != nil {
		return nil, version.Version{}, err
	}
	storedVersion, err := version.Parse(stored.Text("kubernetesVersion"))
	if err != nil {
		err = fmt.Errorf("kubernetesVersion in the ConfigMap kube-system/kubeadm-config: %w", err)
	}
	return stored, storedVersion, err
}

// Rehearsed picks the document out of the ConfigMaps that a rehearsal of kubeadm returned.
func (s Slot) Rehearsed(written map[string]map[string]string, err error) (*config.Document, error) {
	if err != nil {
		return nil, err
	}
	return s.parse(written[s.ConfigMap])
}

func (s Slot) parse(data map[string]string) (*config.Document, error) {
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

// ReadKey returns one value of a ConfigMap in kube-system, or "" when either is missing.
func ReadKey(ctx context.Context, client *kube.Client, name, key string) (string, error) {
	var configMap corev1.ConfigMap
	_, err := Find(ctx, client, configMaps+"/"+name, &configMap)
	return configMap.Data[key], err
}

// WriteKey stores one value of a ConfigMap in kube-system, which it creates if need be.
func WriteKey(ctx context.Context, client *kube.Client, name, key, value string) error {
	configMap := map[string]any{"metadata": map[string]string{"name": name}, "data": map[string]string{key: value}}
	err := kube.Retry(ctx, func(ctx context.Context) error { return client.Create(ctx, configMaps, configMap, nil) })
	if apierrors.IsAlreadyExists(err) {
		return Merge(ctx, client, configMaps+"/"+name, configMap)
	}
	return err
}

// Find reads an object, riding out a restart of the API server, and reports whether it exists.
func Find(ctx context.Context, client *kube.Client, path string, into any) (bool, error) {
	err := kube.Retry(ctx, func(ctx context.Context) error { return client.Get(ctx, path, into) })
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("read %s: %w", path, err)
	}
	return err == nil, nil
}

// Remove deletes an object at once, if it is there.
func Remove(ctx context.Context, client *kube.Client, path string) error {
	options := &metav1.DeleteOptions{GracePeriodSeconds: new(int64), PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if err := kube.Retry(ctx, func(ctx context.Context) error { return client.Delete(ctx, path, options) }); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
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
