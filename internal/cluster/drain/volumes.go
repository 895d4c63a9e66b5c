package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

// awaitDetachment waits until the node has only the volumes of the pods that stay. A kubelet that stops earlier would keep the others from their new nodes.
func (n Node) awaitDetachment(ctx context.Context, limit time.Duration) error {
	return await.Every(ctx, time.Second, limit, "the volumes of the evicted pods to be detached from node "+n.Name, func(ctx context.Context) error {
		node, err := n.read(ctx)
		if err != nil || len(node.Status.VolumesAttached) == 0 || !NodeReady(node) {
			return err
		}
		staying, err := n.volumesInUse(ctx)
		if err != nil {
			return err
		}
		type attachment struct {
			Spec struct {
				NodeName string
				Source   struct{ PersistentVolumeName string }
			}
		}
		var attached []string
		err = kube.Each(ctx, n.Client, "/apis/storage.k8s.io/v1/volumeattachments", kube.Selector{}, func(each attachment) {
			if volume := each.Spec.Source.PersistentVolumeName; each.Spec.NodeName == n.Name && volume != "" && !slices.Contains(staying, volume) {
				attached = append(attached, volume)
			}
		})
		if len(attached) > 0 {
			return fmt.Errorf("these are still attached: %s; see `kubectl get volumeattachments`", strings.Join(attached, ", "))
		}
		return err
	})
}

func (n Node) volumesInUse(ctx context.Context) (volumes []string, err error) {
	pods, err := n.Pods(ctx)
	for _, pod := range pods {
		for _, name := range Claims(&pod) {
			var claim corev1.PersistentVolumeClaim
			if err := n.Client.Get(ctx, "/api/v1/namespaces/"+pod.Namespace+"/persistentvolumeclaims/"+name, &claim); kube.Transient(err) {
				return nil, err
			}
			volumes = append(volumes, claim.Spec.VolumeName)
		}
	}
	return volumes, err
}

// Claims returns the names of a pod's PersistentVolumeClaims.
func Claims(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil {
			names = append(names, pod.Name+"-"+volume.Name)
		}
	}
	return names
}
