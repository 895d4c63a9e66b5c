package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// LockName is that of the Lease in kube-system which a run holds.
const LockName = "kuberefit"

// Lease is the part of a Lease that is used.
type Lease struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Holder  string           `json:"holderIdentity"`
		Seconds int              `json:"leaseDurationSeconds"`
		Renewed metav1.MicroTime `json:"renewTime"`
	} `json:"spec"`
}

// Leases returns the path of a namespace's.
func Leases(namespace string) string {
	return "/apis/coordination.k8s.io/v1/namespaces/" + namespace + "/leases"
}

// HandTo names another holder, or with "" none, unless the Lease has been written since it was read.
func (l Lease) HandTo(ctx context.Context, client *Client, holder string) error {
	l.Spec.Holder, l.Spec.Renewed = holder, metav1.NowMicro()
	return client.Patch(ctx, Leases(l.Metadata.Namespace)+"/"+l.Metadata.Name, types.MergePatchType, l, nil)
}
