package health

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

const (
	policiesPath = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"
	bindingsPath = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings"
	// reservation bounds the time for which no other node may lead.
	reservation = 45 * time.Second
	// electionPatience covers a leader that has just been lost, or whose watches still back off from its API server's restart.
	electionPatience = 2 * reservation
	// policyLag is how long a new policy may take to come into force.
	policyLag = 2 * time.Second
)

// PassesLeasesFrom is the first minor version of Kubernetes with admission policies.
const PassesLeasesFrom = 30

// Controllers are the controller manager and the scheduler.
type Controllers struct {
	// Own talks to this node's API server, and Peer to another if there is one.
	Own, Peer *kube.Client
	// Image is one that the nodes have.
	Image string
	// Leases names those that this node's new processes must take, which put Hostname before a suffix as their holder.
	Leases   []string
	Hostname string
}

// KeepControllers requires that a new Deployment gets its pod, and the pod a node, under the leaders that it names.
// It returns a function to call just before the controllers are stopped.
func (g *Gate) KeepControllers(ctx context.Context, c Controllers) (reserve func(context.Context)) {
	run, remove := deployment(c)
	work := Check{Name: "controllers", What: "a new Deployment's pod to be created and scheduled", Look: "kubectl -n kube-system logs -l tier=control-plane --prefix", Run: run}
	lead := &succession{Controllers: c}
	g.atClose(lead.end)
	g.atClose(remove)
	g.record(func() []Check {
		defer remove(ctx)
		// A short refit_timeout must not switch this check off.
		if !g.worksWithin(ctx, work, electionPatience) {
			return nil
		}
		if !lead.prepare(ctx) {
			return []Check{work}
		}
		what := "the new " + strings.Join(lead.Leases, " and ") + " on " + g.Node + " to become the leader"
		return []Check{{Name: work.Name, What: what, Look: "kubectl -n kube-system get leases", Patience: electionPatience, Run: lead.check}, work}
	})
	return func(ctx context.Context) {
		if g.Recorded(); lead.earlier != nil {
			lead.reserve(ctx)
		}
	}
}

// deployment makes one anew after each call of remove.
func deployment(c Controllers) (check func(context.Context) error, remove func(context.Context)) {
	const apps = "/apis/apps/v1/namespaces/kube-system/"
	var name string
	remove = func(ctx context.Context) {
		if name == "" {
			return
		}
		// The garbage collector may be what is broken. What stays goes with the lock.
		_ = cluster.Remove(ctx, c.Own, apps+"deployments/"+name)
		for _, collection := range []string{apps + "replicasets", podsPath} {
			_ = kube.Each(ctx, c.Own, collection, kube.Selector{Labels: "app=" + name}, func(each metav1.PartialObjectMetadata) {
				_ = cluster.Remove(ctx, c.Own, collection+"/"+each.Name)
			})
		}
		name = ""
	}
	return func(ctx context.Context) error {
		if name == "" {
			meta := ownedByRun(ctx, c.Own, probeName+"-"+strings.ToLower(rand.Text()[:8]))
			labels, spec := object{"app": meta.Name}, podSpec(c.Image)
			// A volume that is not there keeps the kubelet from starting it.
			spec["volumes"] = []object{{"name": "absent", "configMap": object{"name": meta.Name}}}
			spec["containers"].([]object)[0]["volumeMounts"] = []object{{"name": "absent", "mountPath": "/absent"}}
			body := object{"metadata": meta, "spec": object{"selector": object{"matchLabels": labels}, "template": object{"metadata": object{"labels": labels}, "spec": spec}}}
			if err := c.Own.Create(ctx, apps+"deployments", body, nil); err != nil {
				return err
			}
			name = meta.Name
		}
		switch pods, err := kube.List[corev1.Pod](ctx, c.Own, podsPath, kube.Selector{Labels: "app=" + name}); {
		case err != nil:
			return err
		case len(pods) == 0:
			return errors.New("the controller manager has not created the pod")
		case pods[0].Spec.NodeName == "":
			return errors.New("the scheduler has not assigned the pod to a node")
		}
		return nil
	}, remove
}

// succession passes leases to this node. Nobody knows a candidate's identity beforehand, so for a short time an admission policy turns the others' writes away.
type succession struct {
	Controllers
	// earlier has the holders from before the change.
	earlier  map[string]string
	reserved time.Time
}

func (s *succession) read(ctx context.Context, name string) (lease kube.Lease, err error) {
	err = s.Own.Get(ctx, kube.Leases(metav1.NamespaceSystem)+"/"+name, &lease)
	return lease, err
}

// prepare reports whether there is a lease to pass, and a way to.
func (s *succession) prepare(ctx context.Context) bool {
	earlier := map[string]string{}
	s.Leases = slices.DeleteFunc(slices.Clone(s.Leases), func(name string) bool {
		lease, err := s.read(ctx, name)
		earlier[name] = lease.Spec.Holder
		return err != nil || time.Since(lease.Spec.Renewed.Time) > time.Minute
	})
	if len(s.Leases) == 0 || s.Peer != nil && s.Peer.Admits(ctx, policiesPath, s.policy(probeName+"-trial")) != nil {
		return false
	}
	s.earlier = earlier
	return true
}

// policy ends by itself, so one that a dead run leaves has no effect.
func (s *succession) policy(name string) object {
	expression := fmt.Sprintf("object.spec.holderIdentity == '' || object.spec.holderIdentity.startsWith(%q) || timestamp(object.spec.renewTime) > timestamp(%q)",
		s.Hostname+"_", time.Now().Add(reservation).UTC().Format(time.RFC3339))
	rule := object{"apiGroups": []string{"coordination.k8s.io"}, "apiVersions": []string{"v1"}, "resources": []string{"leases"}, "resourceNames": s.Leases, "operations": []string{"UPDATE"}}
	return object{"metadata": object{"name": name}, "spec": object{
		"failurePolicy":    "Ignore",
		"matchConstraints": object{"resourceRules": []object{rule}, "namespaceSelector": object{"matchLabels": object{corev1.LabelMetadataName: metav1.NamespaceSystem}}},
		"validations":      []object{{"expression": expression, "message": "kuberefit is passing this lease to " + s.Hostname}},
	}}
}

// reserve shows a failure through check, which finds another leader.
func (s *succession) reserve(ctx context.Context) {
	if s.reserved = time.Now(); s.Peer != nil {
		s.end(ctx)
		_ = s.Peer.Create(ctx, policiesPath, s.policy(probeName), nil)
		_ = s.Peer.Create(ctx, bindingsPath, object{"metadata": object{"name": probeName}, "spec": object{"policyName": probeName, "validationActions": []string{"Deny"}}}, nil)
	}
}

func (s *succession) end(ctx context.Context) {
	if s.Peer != nil && !s.reserved.IsZero() {
		_ = cluster.Remove(ctx, s.Peer, bindingsPath+"/"+probeName)
		_ = cluster.Remove(ctx, s.Peer, policiesPath+"/"+probeName)
	}
}

func (s *succession) check(ctx context.Context) error {
	var problems []error
	for _, name := range s.Leases {
		lease, err := s.read(ctx, name)
		holder, lasts := lease.Spec.Holder, time.Duration(lease.Spec.Seconds)*time.Second
		if err == nil && (holder == s.earlier[name] || !strings.HasPrefix(holder, s.Hostname+"_")) {
			err = fmt.Errorf("the Lease %s is held by %q", name, holder)
			// A new candidate would sit out a whole lease, however long ago that expired.
			if holder != "" && s.Peer != nil && time.Since(s.reserved) > lasts+policyLag && time.Since(lease.Spec.Renewed.Time) > lasts {
				_ = lease.HandTo(ctx, s.Own, "")
			}
		}
		problems = append(problems, err)
	}
	err := errors.Join(problems...)
	if err != nil && time.Since(s.reserved) > reservation {
		s.reserve(ctx)
	}
	return err
}
