package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
	"github.com/kuberefit/kuberefit/tests/lab/internal/machine"
)

// Cluster is a running cluster. Spec.Nodes lists its nodes.
type Cluster struct {
	Spec Spec
	home home
	dir  machine.Dir
	// supervisor is nil unless this process owns the cluster.
	supervisor *machine.Supervisor
}

// Command returns a command that runs as root on a node. On control-plane nodes kubectl is ready to use.
func (c *Cluster) Command(ctx context.Context, node string, argv ...string) *exec.Cmd {
	return c.dir.NodeCommand(ctx, node, argv...)
}

// Exec runs a command on a node and returns its standard output. An error includes its standard error.
func (c *Cluster) Exec(ctx context.Context, node string, argv ...string) (string, error) {
	out, err := host.Output(c.Command(ctx, node, argv...))
	if err != nil {
		return out, fmt.Errorf("%s: %w", node, err)
	}
	return out, nil
}

// Hub returns a local command whose network is the lab's. Its Env is this process's plus LAB_INVENTORY.
func (c *Cluster) Hub(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := c.dir.HubCommand(ctx, argv...)
	cmd.Env = append(os.Environ(), "LAB_INVENTORY="+c.Inventory())
	return cmd
}

// HubLog returns the path of the hub's log, which has a line for each download and pull.
func (c *Cluster) HubLog() string { return c.dir.Path("hub.log") }

// Dial connects to an IP address and port of the lab network: the hub's, a node's or a pod's.
func (c *Cluster) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	// A name would be resolved and dialled on other threads, outside the lab.
	if ip, _, _ := net.SplitHostPort(address); net.ParseIP(ip) == nil {
		return nil, fmt.Errorf("dial %s: not an IP address and port", address)
	}
	err = c.dir.InHub(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Listen opens a TCP port of the hub, for a server that a test offers the nodes.
func (c *Cluster) Listen(ctx context.Context) (listener net.Listener, err error) {
	err = c.dir.InHub(func() error {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(c.Spec.HubIP(), "0"))
		return err
	})
	return listener, err
}

// RESTConfig returns an administrator's configuration. It goes through the hub's load balancer on every layout.
func (c *Cluster) RESTConfig() (*rest.Config, error) {
	root, err := c.root(c.Spec.Nodes()[0].Name)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(root + "/etc/kubernetes/admin.conf")
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(data)
	if err != nil {
		return nil, err
	}
	config.Host, config.ServerName, config.Dial = "https://"+c.Spec.LoadBalancer(), "kubernetes", c.Dial
	config.Proxy, config.QPS = noProxy, -1
	return config, nil
}

// root returns a path at which this process sees a node's file system.
func (c *Cluster) root(node string) (string, error) {
	pid, err := c.dir.NodePID(node)
	return fmt.Sprintf("/proc/%d/root", pid), err
}

// Detach lets a cluster that this process started outlive it, until Down.
func (c *Cluster) Detach() error {
	if c.supervisor == nil {
		return nil
	}
	err := c.supervisor.Detach()
	c.supervisor = nil
	return err
}

// Close removes a cluster that this process started. It leaves an attached or detached one running.
func (c *Cluster) Close() error {
	if c.supervisor == nil {
		return nil
	}
	c.supervisor.Kill()
	c.supervisor = nil
	lock, err := host.TryLock(c.home.path("lock"))
	if errors.Is(err, host.ErrLocked) {
		return nil // Whoever has the lock now sweeps first.
	} else if err != nil {
		return err
	}
	return errors.Join(c.dir.Sweep(), lock.Close())
}
