package cri

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	api "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kuberefit/kuberefit/internal/host/registry"
)

// fakeCRIO is a fake. Like CRI-O with no unqualified search registry it rejects a short name,
// and its registries take only the password "right". The lab tests the real containerd.
type fakeCRIO struct {
	api.UnimplementedRuntimeServiceServer
	api.UnimplementedImageServiceServer
	present        []string
	wrongPasswords atomic.Int32
}

func (f *fakeCRIO) Version(context.Context, *api.VersionRequest) (*api.VersionResponse, error) {
	return &api.VersionResponse{RuntimeName: "cri-o"}, nil
}

func (f *fakeCRIO) ImageStatus(_ context.Context, request *api.ImageStatusRequest) (*api.ImageStatusResponse, error) {
	if !strings.Contains(request.Image.Image, "/") {
		return nil, errors.New("short-name did not resolve to an alias and no unqualified-search registries are defined")
	}
	if slices.Contains(f.present, request.Image.Image) {
		return &api.ImageStatusResponse{Image: &api.Image{Id: "00"}}, nil
	}
	return &api.ImageStatusResponse{}, nil
}

func (f *fakeCRIO) ListImages(context.Context, *api.ListImagesRequest) (*api.ListImagesResponse, error) {
	return &api.ListImagesResponse{Images: []*api.Image{{RepoTags: f.present}}}, nil
}

func (f *fakeCRIO) PullImage(_ context.Context, request *api.PullImageRequest) (*api.PullImageResponse, error) {
	if request.Auth.GetPassword() != "right" {
		if request.Auth != nil {
			f.wrongPasswords.Add(1)
		}
		return nil, errors.New("reading manifest: unauthorized: authentication required")
	}
	if Tag(request.Image.Image) == "absent" {
		return nil, errors.New("reading manifest: manifest unknown")
	}
	return &api.PullImageResponse{}, nil
}

func (f *fakeCRIO) connect(t *testing.T) (*Runtime, *grpc.Server) {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	server := grpc.NewServer()
	api.RegisterRuntimeServiceServer(server, f)
	api.RegisterImageServiceServer(server, f)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	runtime, err := Connect(socket)
	require.NoError(t, err)
	t.Cleanup(runtime.Close)
	return runtime, server
}

func TestPingNeedsNoImageName(t *testing.T) {
	runtime, server := new(fakeCRIO).connect(t)
	_, err := runtime.ImageRefs(t.Context(), "pause")
	require.ErrorContains(t, err, "short-name")
	assert.NoError(t, runtime.Ping(t.Context()))
	server.Stop()
	assert.ErrorContains(t, runtime.Ping(t.Context()), "the container runtime at unix://")
}

func TestPullWithLogins(t *testing.T) {
	const place = "registry.example/k8s/"
	fake := &fakeCRIO{present: []string{place + "kube-proxy:old", place + "etcd:old"}}
	runtime, _ := fake.connect(t)
	pull := func(image string, passwords ...string) (pulled, left []string, err error) {
		return runtime.Pull(t.Context(), []string{image}, func(context.Context, string) (logins []registry.Login, _ error) {
			for _, password := range passwords {
				logins = append(logins, registry.Login{Username: "me", Password: password})
			}
			return logins, nil
		})
	}
	pulled, _, err := pull(place+"etcd:new", "old", "right")
	require.NoError(t, err)
	assert.Equal(t, []string{place + "etcd:new"}, pulled)
	assert.EqualValues(t, 1, fake.wrongPasswords.Load())

	_, _, err = pull(place+"kube-proxy:absent", "right", "old")
	assert.ErrorContains(t, err, "manifest unknown")
	_, _, err = pull(place+"etcd:new", "old")
	assert.ErrorContains(t, err, "the kubelet has no valid login for it: 1 tried", "a static pod has no other")

	pulled, left, err := pull(place + "coredns:new")
	require.NoError(t, err)
	assert.Empty(t, pulled)
	assert.Equal(t, []string{place + "coredns:new"}, left)
	_, _, err = pull("registry.example/mistyped/coredns:new")
	assert.ErrorContains(t, err, "the image's name is wrong")
}
