// Package cri asks the container runtime what is really running. Mirror pods lag behind it by a minute or more.
package cri

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const callTimeout = 30 * time.Second

// Runtime is a connection to containerd, CRI-O or cri-dockerd.
type Runtime struct {
	endpoint   string
	connection *grpc.ClientConn
	containers api.RuntimeServiceClient
	images     api.ImageServiceClient
}

// Connect prepares a connection to the runtime's socket. It is opened by the first call.
func Connect(endpoint string) (*Runtime, error) {
	endpoint = "unix://" + strings.TrimPrefix(endpoint, "unix://")
	connection, err := grpc.NewClient(endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return nil, fmt.Errorf("container runtime at %s: %w", endpoint, err)
	}
	return &Runtime{endpoint, connection, api.NewRuntimeServiceClient(connection), api.NewImageServiceClient(connection)}, nil
}

// Close ends the connection.
func (r *Runtime) Close() { _ = r.connection.Close() }

// Ping fails unless the runtime answers. It asks for no image, since CRI-O rejects a name without a registry.
func (r *Runtime) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := r.containers.Version(ctx, &api.VersionRequest{})
	return r.failed("ask for its version", err)
}

// Container is one start of a pod's container.
type Container struct {
	ID      string
	Created time.Time
	Running bool
	Exited  bool
}

// Containers lists the starts of one container of a pod that the runtime remembers, newest first.
func (r *Runtime) Containers(ctx context.Context, namespace, pod, name string) ([]Container, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list, err := r.containers.ListContainers(ctx, &api.ListContainersRequest{Filter: &api.ContainerFilter{LabelSelector: map[string]string{
		"io.kubernetes.pod.namespace": namespace, "io.kubernetes.pod.name": pod, "io.kubernetes.container.name": name,
	}}})
	if err != nil {
		return nil, r.failed("list containers", err)
	}
	// cri-dockerd tells the time in whole seconds, and lists the newest first.
	slices.SortStableFunc(list.Containers, func(a, b *api.Container) int { return cmp.Compare(b.CreatedAt, a.CreatedAt) })
	var containers []Container
	for _, c := range list.Containers {
		containers = append(containers, Container{
			ID: c.Id, Created: time.Unix(0, c.CreatedAt),
			Running: c.State == api.ContainerState_CONTAINER_RUNNING, Exited: c.State == api.ContainerState_CONTAINER_EXITED,
		})
	}
	return containers, nil
}

// Details is what costs a further call to learn about a container.
type Details struct {
	// ImageRef is an image's id or digest, whichever the runtime prefers.
	ImageRef string
	LogPath  string
	// Message is the runtime's own word on why a container could not start.
	Message string
	// Finished is when it exited, if it has.
	Finished time.Time
	// PID is 0 when the runtime does not tell.
	PID int
	// PodDir is the kubelet's directory for the pod, or "" when the container's mounts do not show it.
	PodDir string
}

// Inspect returns a container's details.
func (r *Runtime) Inspect(ctx context.Context, id string) (Details, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := r.containers.ContainerStatus(ctx, &api.ContainerStatusRequest{ContainerId: id, Verbose: true})
	if err != nil {
		return Details{}, r.failed("inspect a container", err)
	}
	var info struct {
		PID int `json:"pid"`
	}
	_ = json.Unmarshal([]byte(answer.Info["info"]), &info) // Its shape is up to the runtime.
	status := answer.GetStatus()
	details := Details{ImageRef: status.GetImageRef(), LogPath: status.GetLogPath(), Message: status.GetMessage(), Finished: time.Unix(0, status.GetFinishedAt()), PID: info.PID}
	for _, mount := range status.GetMounts() {
		if dir, ok := strings.CutSuffix(mount.HostPath, "/etc-hosts"); ok {
			details.PodDir = dir
		}
	}
	return details, nil
}

// Stop asks a container to end, kills it when the grace period is over, and returns once it is gone.
func (r *Runtime) Stop(ctx context.Context, id string, grace time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, grace+callTimeout)
	defer cancel()
	_, err := r.containers.StopContainer(ctx, &api.StopContainerRequest{ContainerId: id, Timeout: int64(grace.Seconds())})
	return r.failed("stop a container", err)
}

func (r *Runtime) failed(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s through the container runtime at %s: %w", what, r.endpoint, err)
}
