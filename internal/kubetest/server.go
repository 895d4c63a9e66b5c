// Package kubetest gives tests a real API server and real Kubernetes binaries.
package kubetest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/await"
	"github.com/kuberefit/kuberefit/internal/cluster/kube"
)

// Version is the Kubernetes version of the API server.
const Version = "1.34.3"

const (
	etcdVersion = "3.4.16"
	startLimit  = 3 * time.Minute
)

// Server is an API server with RBAC on and its own etcd, both on loopback. No controller, scheduler or
// kubelet runs, so status and graceful deletion are up to the test. Pods need no service account.
type Server struct {
	// Client and the file Kubeconfig are allowed to do anything.
	Client     *kube.Client
	Kubeconfig string
	// Address is the server's host:port.
	Address string

	authority *authority
}

var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Start returns the test package's server, and starts it on the first call. Tests share it, so each
// should use object names of its own. It stops and its files go when the test binary exits.
func Start(t testing.TB) *Server {
	t.Helper()
	etcd, apiserver := Binary(t, "etcd", etcdVersion), Binary(t, "kube-apiserver", Version)
	shared.once.Do(func() { shared.server, shared.err = start(etcd, apiserver) })
	require.NoError(t, shared.err)
	return shared.server
}

// KubeconfigFor returns the path of a new kubeconfig for a user, who has only the rights that the test grants.
func (s *Server) KubeconfigFor(t testing.TB, user string, groups ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, s.authority.writeKubeconfig(path, s.Address, user, groups))
	return path
}

func start(etcd, apiserver string) (*Server, error) {
	dir, err := os.MkdirTemp("", "kubetest-")
	if err != nil {
		return nil, err
	}
	if err := removeAtExit(dir); err != nil {
		return nil, err
	}
	ports, err := freePorts(3)
	if err != nil {
		return nil, err
	}
	ca, err := newAuthority()
	if err != nil {
		return nil, err
	}
	server := &Server{Kubeconfig: filepath.Join(dir, "admin.conf"), Address: "127.0.0.1:" + ports[0], authority: ca}
	if err := errors.Join(ca.writeServerFiles(dir), ca.writeKubeconfig(server.Kubeconfig, server.Address, "admin", []string{"system:masters"})); err != nil {
		return nil, err
	}
	if server.Client, err = kube.Connect(server.Kubeconfig); err != nil {
		return nil, err
	}

	ctx, exited := context.WithCancelCause(context.Background())
	defer exited(nil)
	clientURL, peerURL := "http://127.0.0.1:"+ports[1], "http://127.0.0.1:"+ports[2]
	go runUntilExit(exited, dir, etcd,
		"--data-dir=etcd", "--unsafe-no-fsync",
		"--listen-client-urls="+clientURL, "--advertise-client-urls="+clientURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)
	go runUntilExit(exited, dir, apiserver,
		"--etcd-servers="+clientURL, "--bind-address=127.0.0.1", "--secure-port="+ports[0],
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt",
		"--service-account-key-file=server.key", "--service-account-signing-key-file=server.key",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--authorization-mode=Node,RBAC", "--disable-admission-plugins=ServiceAccount", "--allow-privileged")
	return server, await.Until(ctx, startLimit, "the test API server to be ready", server.ready)
}

func (s *Server) ready(ctx context.Context) error {
	return errors.Join(
		s.Client.Ready(ctx),
		s.Client.Get(ctx, "/api/v1/namespaces/kube-system", nil),
		s.Client.Get(ctx, "/api/v1/namespaces/default", nil),
	)
}

func freePorts(count int) ([]string, error) {
	var ports []string
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		// Each is held until the last is chosen, so that they differ.
		defer listener.Close()
		ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
