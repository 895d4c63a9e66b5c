package kubevip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

const (
	defaultLease = "plndr-cp-lock"
	askLimit     = 10 * time.Second
)

var errNoAnswer = errors.New("no API server answered")

// canHoldLease asks the API server whether a kubeconfig may do all that leader election does.
func canHoldLease(ctx context.Context, kubeconfig string, manifest *Manifest) error {
	client, err := kube.Connect(kubeconfig)
	if err != nil {
		return err
	}
	var env map[string]string
	if manifest != nil {
		env = manifest.env
	}
	namespace, lease := cmp.Or(env["cp_namespace"], metav1.NamespaceSystem), cmp.Or(env["vip_leasename"], defaultLease)

	err = review(ctx, client, namespace, lease)
	if !errors.Is(err, errNoAnswer) || env["port"] == "" {
		return err
	}
	// The kubeconfig's server is often the very address that kube-vip has failed to raise.
	local, err := client.At(net.JoinHostPort("127.0.0.1", env["port"]))
	if err != nil {
		return err
	}
	return review(ctx, local, namespace, lease)
}

func review(ctx context.Context, client *kube.Client, namespace, lease string) error {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	// A server that is still starting denies everything.
	if err := client.Ready(ctx); apierrors.IsUnauthorized(err) {
		return fmt.Errorf("%s does not accept its credentials", client.Server())
	} else if err != nil {
		return fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	for _, verb := range []string{"get", "create", "update"} {
		request := authorizationv1.ResourceAttributes{Verb: verb, Group: "coordination.k8s.io", Resource: "leases", Namespace: namespace}
		// A create request is authorized before the object's name is known.
		if verb != "create" {
			request.Name = lease
		}
		access := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &request}}
		if err := client.Create(ctx, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", access, &access); err != nil {
			return fmt.Errorf("%w: %w", errNoAnswer, err)
		}
		if !access.Status.Allowed {
			return fmt.Errorf("it may not %s the lease %s/%s", verb, namespace, lease)
		}
	}
	return nil
}
