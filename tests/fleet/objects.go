package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	certutil "k8s.io/client-go/util/cert"
)

const (
	simulatedLabel = "simulated"
	// A worker's first pod is in the default namespace, and its others in one of these many.
	namespaces = 100
	// transactionSize is etcd's limit.
	transactionSize = 128
)

// populate copies the model's Node, and a real pod, so that the objects are as large as real ones.
func (f *Fleet) populate(ctx context.Context, workers []Worker) error {
	var node corev1.Node
	var pods corev1.PodList
	err := errors.Join(
		f.api.Delete().Resource("nodes").Param("labelSelector", simulatedLabel).Do(ctx).Error(),
		f.api.Get().Resource("nodes").Name(model).Do(ctx).Into(&node),
		f.api.Get().Namespace(metav1.NamespaceDefault).Resource("pods").Param("labelSelector", "app=web").Do(ctx).Into(&pods),
	)
	if err != nil {
		return err
	}
	group, creating := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, worker := range workers {
		group.Go(func() error {
			twin := corev1.Node{ObjectMeta: *node.ObjectMeta.DeepCopy(), Status: node.Status}
			twin.Name, twin.ResourceVersion = worker.Name, ""
			twin.Labels[simulatedLabel], twin.Labels[corev1.LabelTopologyZone] = "", worker.Zone
			return errors.Join(f.api.Post().Resource("nodes").Body(&twin).Do(creating).Error(), f.addBudget(creating, worker.Budget))
		})
	}
	return errors.Join(group.Wait(), f.storePods(ctx, workers, pods.Items[0]))
}

// addBudget lets every eviction through, so that only the window keeps its nodes apart.
func (f *Fleet) addBudget(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	const path = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
	budget := fmt.Appendf(nil, `{"metadata": {"name": %q}, "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": %[1]q}}}}`, name)
	err := f.api.Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body(budget).Do(ctx).Error()
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	status := []byte(`{"status": {"observedGeneration": 1, "expectedPods": 10, "currentHealthy": 10, "desiredHealthy": 9, "disruptionsAllowed": 1000}}`)
	return errors.Join(err, f.api.Patch(types.MergePatchType).AbsPath(path, name, "status").Body(status).Do(ctx).Error())
}

// storePods writes to etcd as the API server would, which takes a tenth of the time.
func (f *Fleet) storePods(ctx context.Context, workers []Worker, pod corev1.Pod) error {
	transact, err := f.etcd(ctx)
	if err != nil {
		return err
	}
	type operation = map[string]map[string][]byte
	var operations []operation
	for _, prefix := range []string{"/registry/pods/default/simulated", "/registry/pods/simulated"} {
		operations = append(operations, operation{"request_delete_range": {"key": []byte(prefix + "-"), "range_end": []byte(prefix + ".")}})
	}
	if err := transact(operations); err != nil {
		return err
	}
	pod.TypeMeta, pod.ResourceVersion, operations = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, "", nil
	for n, worker := range workers {
		for i := range worker.Pods {
			pod.Name, pod.Namespace, pod.UID = fmt.Sprintf("simulated-%s-%d", worker.Name, i), metav1.NamespaceDefault, types.UID(rand.Text())
			pod.Labels, pod.Spec.NodeName, pod.Spec.TerminationGracePeriodSeconds = map[string]string{simulatedLabel: "", "app": worker.Budget}, worker.Name, &worker.GraceSeconds
			if i > 0 {
				pod.Namespace = fmt.Sprint("simulated-", (n+i)%namespaces)
			}
			var encoded bytes.Buffer
			if err := protobuf.NewSerializer(nil, nil).Encode(&pod, &encoded); err != nil {
				return err
			}
			operations = append(operations, operation{"request_put": {"key": []byte("/registry/pods/" + pod.Namespace + "/" + pod.Name), "value": encoded.Bytes()}})
		}
	}
	for batch := range slices.Chunk(operations, transactionSize) {
		if err := transact(batch); err != nil {
			return err
		}
	}
	// A server that is still taking them in would slow down whatever is measured next.
	return wait.PollUntilContextTimeout(ctx, time.Second, 10*time.Minute, true, func(ctx context.Context) (bool, error) {
		return len(operations) == 0 || f.api.Get().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).Param("resourceVersion", "0").Do(ctx).Error() == nil, nil
	})
}

// etcd returns a function that commits operations, with the API server's credential.
func (f *Fleet) etcd(ctx context.Context) (func(operations any) error, error) {
	var problems []error
	read := func(name string) []byte {
		text, err := f.Exec(ctx, "cp1", "cat", "/etc/kubernetes/ssl/"+name)
		problems = append(problems, err)
		return []byte(text)
	}
	credential, errCredential := tls.X509KeyPair(read("apiserver-etcd-client.crt"), read("apiserver-etcd-client.key"))
	authority, errAuthority := certutil.NewPoolFromBytes(read("etcd/ca.crt"))
	client := http.Client{Transport: &http.Transport{DialContext: f.Dial, TLSClientConfig: &tls.Config{RootCAs: authority, Certificates: []tls.Certificate{credential}}}}
	return func(operations any) error {
		body, err := json.Marshal(map[string]any{"success": operations})
		if err != nil {
			return err
		}
		response, err := client.Post("https://"+f.Spec.Nodes()[0].IP+":2379/v3/kv/txn", "application/json", bytes.NewReader(body))
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			return fmt.Errorf("etcd answers %s: %s", response.Status, answer)
		}
		return nil
	}, errors.Join(append(problems, errCredential, errAuthority)...)
}
