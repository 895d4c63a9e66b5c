package health

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

// APIServer is the one on the node, and the ways to it.
type APIServer struct {
	// Admin and Kubelet talk to it alone, with those credentials.
	Admin, Kubelet *kube.Client
	// Peers are the other API servers that are ready, by their nodes.
	Peers map[string]*kube.Client
}

// KeepAPIServer requires that the server goes on accepting what it accepts now, and serving what it serves.
func (g *Gate) KeepAPIServer(ctx context.Context, s APIServer) {
	look, server := "kubectl -n kube-system logs kube-apiserver-"+g.Node, "the API server on "+g.Node
	var earlier string
	g.Keep(ctx,
		Check{Name: "tokens", What: server + " to accept an earlier service-account token", Look: look, Run: func(ctx context.Context) (err error) {
			if earlier == "" {
				earlier, err = issueToken(ctx, s.Admin)
			}
			return errors.Join(err, accepts(ctx, s.Admin, earlier))
		}},
		Check{Name: "kubelet-identity", What: server + " to accept the kubelet", Look: look, Run: func(ctx context.Context) error {
			_, err := podsOn(ctx, s.Kubelet, g.Node)
			return err
		}},
		Check{Name: "secrets", What: server + " to read a Secret", Look: look, Run: sameSecret(s.Admin)},
		Check{Name: "admission", What: server + " to admit a restricted pod in kube-system", Look: look, Run: func(ctx context.Context) error {
			return s.Admin.Admits(ctx, podsPath, object{"metadata": object{"name": probeName}, "spec": podSpec("pause")})
		}},
	)
	reaches := func(node string) Check {
		return Check{Name: "logs", What: server + " to reach the kubelet on " + node, Look: look, Run: func(ctx context.Context) error {
			return s.Admin.Get(ctx, "/api/v1/nodes/"+node+"/proxy/healthz", nil)
		}}
	}
	g.Keep(ctx, reaches(g.Node))
	for node, peer := range s.Peers {
		g.Keep(ctx, reaches(node), Check{Name: "tokens", What: "the API server on " + node + " to accept a token from " + server, Look: look, Run: func(ctx context.Context) error {
			token, err := issueToken(ctx, s.Admin)
			return errors.Join(err, accepts(ctx, peer, token))
		}})
	}
	// The other checks report a server that does not answer.
	pods, _ := podsOn(ctx, s.Admin, g.Node)
	for _, pod := range pods {
		// A running network agent shows nothing of a policy that would turn its successor away.
		if name := ControllerOf(&pod); strings.Contains(name, "/daemonset/") && !g.Waives(pod.Namespace+"/"+pod.Name) {
			g.Keep(ctx, Check{Name: "admission", What: server + " to admit a pod of " + name, Look: look, Run: func(ctx context.Context) error {
				return s.Admin.Admits(ctx, "/api/v1/namespaces/"+pod.Namespace+"/pods", object{"metadata": object{"name": probeName, "labels": pod.Labels}, "spec": pod.Spec})
			}})
		}
	}
	available, _, _ := AggregatedAPIs(ctx, s.Admin)
	for _, api := range available {
		g.Keep(ctx, Check{Name: "aggregated-apis", What: server + " to serve " + api, Look: "kubectl get apiservices", Run: func(ctx context.Context) error {
			return s.Admin.Get(ctx, "/apis/"+api, nil)
		}})
	}
}

func issueToken(ctx context.Context, client *kube.Client) (string, error) {
	var answer struct{ Status struct{ Token string } }
	err := client.Create(ctx, "/api/v1/namespaces/kube-system/serviceaccounts/default/token", object{"spec": object{}}, &answer)
	return answer.Status.Token, err
}

// accepts asks for what every authenticated client may read.
func accepts(ctx context.Context, server *kube.Client, token string) error {
	client, err := server.WithToken(token)
	if err != nil || token == "" {
		return err
	}
	return client.Get(ctx, "/api", nil)
}

// sameSecret reads one that is there, by its name so that it comes from etcd. One that someone has written since need only be readable.
func sameSecret(client *kube.Client) func(context.Context) error {
	var earlier corev1.SecretList
	return func(ctx context.Context) error {
		if len(earlier.Items) == 0 {
			if err := client.First(ctx, "/api/v1/secrets", &earlier); len(earlier.Items) == 0 {
				return err
			}
		}
		var now corev1.Secret
		was := earlier.Items[0]
		switch err := client.Get(ctx, "/api/v1/namespaces/"+was.Namespace+"/secrets/"+was.Name, &now); {
		case apierrors.IsNotFound(err):
			earlier.Items = nil
			return client.First(ctx, "/api/v1/secrets", &earlier)
		case err == nil && now.ResourceVersion == was.ResourceVersion && !reflect.DeepEqual(now.Data, was.Data):
			return errors.New("the Secret " + was.Namespace + "/" + was.Name + " reads differently than before the change")
		default:
			return err
		}
	}
}

// AggregatedAPIs returns the APIs that other servers provide, as group/version.
func AggregatedAPIs(ctx context.Context, client *kube.Client) (available, unavailable []string, err error) {
	type condition struct{ Type, Status string }
	type apiService struct {
		Spec struct {
			Group, Version string
			Service        *struct{}
		}
		Status struct{ Conditions []condition }
	}
	err = kube.Each(ctx, client, "/apis/apiregistration.k8s.io/v1/apiservices", kube.Selector{}, func(each apiService) {
		switch name := each.Spec.Group + "/" + each.Spec.Version; {
		case each.Spec.Service == nil:
		case slices.Contains(each.Status.Conditions, condition{"Available", "True"}):
			available = append(available, name)
		default:
			unavailable = append(unavailable, name)
		}
	})
	return available, unavailable, err
}
