package health

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

const (
	probeName = "kuberefit-probe"
	podsPath  = "/api/v1/namespaces/kube-system/pods"
	rbacPath  = "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/"
)

type object = map[string]any

// ownedByRun returns metadata for an object in kube-system. Should a run die, the object goes with its lock.
func ownedByRun(ctx context.Context, client *kube.Client, name string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: name}
	var lock kube.Lease
	if client.Get(ctx, kube.Leases(metav1.NamespaceSystem)+"/"+kube.LockName, &lock) == nil {
		meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Name: kube.LockName, UID: lock.Metadata.UID}}
	}
	return meta
}

// podSpec runs the node's sandbox image, and passes the Pod Security level restricted.
func podSpec(image string) object {
	return object{
		"automountServiceAccountToken": false, "enableServiceLinks": false, "terminationGracePeriodSeconds": 1,
		"tolerations":     []object{{"operator": "Exists"}},
		"securityContext": object{"runAsNonRoot": true, "runAsUser": 65535, "seccompProfile": object{"type": "RuntimeDefault"}},
		"containers": []object{{
			"name": "probe", "image": image, "imagePullPolicy": "Never",
			"securityContext": object{"allowPrivilegeEscalation": false, "capabilities": object{"drop": []string{"ALL"}}},
		}},
	}
}

// AllowLogs lets a worker's kubelet read the logs of its own probe pods, which are empty. The worker has no other credential.
func AllowLogs(ctx context.Context, client *kube.Client, node string) error {
	meta := ownedByRun(ctx, client, probeName+"-"+node)
	var pods []string
	for _, change := range []Change{OfKubernetes, OfRuntime, OfPackages, OfReboot} {
		before, after := change.podNames()
		pods = append(pods, before+"-"+node, after+"-"+node)
	}
	rule := object{"apiGroups": []string{""}, "resources": []string{"pods/log"}, "verbs": []string{"get"}, "resourceNames": pods}
	for collection, body := range map[string]object{
		"roles":        {"metadata": meta, "rules": []object{rule}},
		"rolebindings": {"metadata": meta, "roleRef": object{"kind": "Role", "name": meta.Name}, "subjects": []object{{"kind": "User", "name": "system:node:" + node}}},
	} {
		if err := kube.Retry(ctx, func(ctx context.Context) error { return client.Create(ctx, rbacPath+collection, body, nil) }); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

// RevokeLogs takes that right away.
func RevokeLogs(ctx context.Context, client *kube.Client, node string) error {
	name := probeName + "-" + node
	return errors.Join(cluster.Remove(ctx, client, rbacPath+"rolebindings/"+name), cluster.Remove(ctx, client, rbacPath+"roles/"+name))
}
