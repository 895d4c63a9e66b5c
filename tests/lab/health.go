package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
)

const (
	// settleTime is how long the same containers must stay healthy.
	settleTime  = 5 * time.Second
	webReplicas = 3
	dnsReplicas = 2
)

// WaitHealthy waits until every Node, API server and expected pod is ready, both leaders are at work, and the same
// containers have been running for a few seconds.
func (c *Cluster) WaitHealthy(ctx context.Context) error {
	return c.waitHealthy(ctx, time.Time{}, orQuiet(nil))
}

// waitHealthy believes no status from before booted, since a snapshot says that everything is ready.
func (c *Cluster) waitHealthy(ctx context.Context, booted time.Time, logf Logf) error {
	a, err := c.api()
	if err != nil {
		return err
	}
	var settled []string
	var settledAt time.Time
	problem, logged := errors.New("not checked yet"), time.Now()
	for {
		if _, err := c.dir.HubPID(); err != nil {
			return ErrNotRunning
		}
		containers, err := c.checkHealth(ctx, a, booted.Truncate(time.Second))
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("waiting for a healthy cluster: %w: %w", ctx.Err(), problem)
		case err != nil:
			settled, problem = nil, err
		case !slices.Equal(containers, settled):
			settled, settledAt, problem = containers, time.Now(), errors.New("containers have yet to settle")
		case time.Since(settledAt) >= settleTime:
			return nil
		}
		if time.Since(logged) > 15*time.Second {
			logf("waiting: %.150s", problem)
			logged = time.Now()
		}
		time.Sleep(time.Second)
	}
}

// checkHealth returns the ids of all containers of a healthy cluster, or its first problem.
func (c *Cluster) checkHealth(ctx context.Context, a *api, booted time.Time) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for _, node := range c.Spec.ControlPlaneNodes() {
		if err := a.ready(ctx, node.Name); err != nil {
			return nil, fmt.Errorf("the API server on %s is not ready: %w", node.Name, err)
		}
	}
	var nodes corev1.NodeList
	var pods corev1.PodList
	if err := errors.Join(a.balanced.Get().Resource("nodes").Do(ctx).Into(&nodes), a.balanced.Get().Resource("pods").Do(ctx).Into(&pods)); err != nil {
		return nil, err
	}
	if err := checkNodes(c.Spec, nodes.Items); err != nil {
		return nil, err
	}
	containers, err := checkPods(c.Spec, pods.Items, booted)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"kube-controller-manager", "kube-scheduler"} {
		if err := a.checkLeader(ctx, name, booted); err != nil {
			return nil, err
		}
	}
	return containers, nil
}

func (a *api) checkLeader(ctx context.Context, name string, booted time.Time) error {
	data, err := a.balanced.Get().AbsPath("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases", name).DoRaw(ctx)
	if err != nil {
		return err
	}
	var lease coordinationv1.Lease
	if err := json.Unmarshal(data, &lease); err != nil {
		return err
	}
	if renewed := lease.Spec.RenewTime; renewed == nil || renewed.Time.Before(booted) || time.Since(renewed.Time) > 10*time.Second {
		return fmt.Errorf("%s has no leader", name)
	}
	return nil
}

func checkNodes(spec Spec, nodes []corev1.Node) error {
	for _, want := range spec.Nodes() {
		i := slices.IndexFunc(nodes, func(n corev1.Node) bool { return n.Name == want.Name })
		if i < 0 || !slices.ContainsFunc(nodes[i].Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}) {
			return fmt.Errorf("node %s is not ready", want.Name)
		}
		for _, taint := range nodes[i].Spec.Taints {
			if strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
				return fmt.Errorf("node %s has the taint %s", want.Name, taint.Key)
			}
		}
	}
	return nil
}

// expectedPods counts the pods of a healthy cluster by the name of their container.
func expectedPods(spec Spec) map[string]int {
	want := map[string]int{
		APIServer: spec.ControlPlanes, ControllerManager: spec.ControlPlanes, Scheduler: spec.ControlPlanes,
		Proxy: len(spec.Nodes()), "network": len(spec.Nodes()), "coredns": dnsReplicas, "web": webReplicas,
	}
	if !spec.HostEtcd() {
		want[Etcd] = spec.ControlPlanes
	}
	if spec.IsKubespray() {
		want["nginx-proxy"] = spec.Workers
	}
	return want
}

func checkPods(spec Spec, pods []corev1.Pod, booted time.Time) ([]string, error) {
	want, got := expectedPods(spec), map[string]int{}
	var containers []string
	for _, pod := range pods {
		name := pod.Spec.Containers[0].Name
		if _, expected := want[name]; !expected {
			continue
		}
		if !podReady(&pod) || len(pod.Status.ContainerStatuses) == 0 {
			return nil, fmt.Errorf("pod %s is not ready", pod.Name)
		}
		status := pod.Status.ContainerStatuses[0]
		if !status.Ready || status.State.Running == nil || status.State.Running.StartedAt.Time.Before(booted) {
			return nil, fmt.Errorf("pod %s has not started since the boot", pod.Name)
		}
		got[name]++
		containers = append(containers, status.ContainerID)
	}
	for name, count := range want {
		if got[name] != count {
			return nil, fmt.Errorf("%d of %d %s pods are there", got[name], count, name)
		}
	}
	slices.Sort(containers)
	return containers, nil
}

// podReady counts a pod as a disruption budget does: one that is being deleted is not ready.
func podReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
