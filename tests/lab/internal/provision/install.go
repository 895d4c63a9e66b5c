package provision

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kuberefit/kuberefit/tests/lab/internal/artifact"
	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
	"github.com/kuberefit/kuberefit/tests/lab/internal/machine"
	"github.com/kuberefit/kuberefit/tests/lab/internal/topology"
)

const (
	kubesprayConfig = "/etc/kubernetes/kubeadm-config.yaml"
	// The checks of the kernel and of the machine's size are about the host, which the lab does not choose.
	ignoredChecks = "--ignore-preflight-errors=SystemVerification,NumCPU,Port-10250,DirAvailable--etc-kubernetes-manifests"
	// /run is empty again after a boot, so no input file stays on a node.
	inputFile = "/run/lab/input.yaml"
)

type installer struct {
	dir machine.Dir
	values
}

// Install makes a cluster of booted nodes that WriteDisks prepared. Some of its edits take effect at the next boot.
func Install(ctx context.Context, dir machine.Dir, spec topology.Spec, set *artifact.Set, logf func(string, ...any)) error {
	in := &installer{dir: dir, values: values{Spec: spec, Release: set.From}}
	for _, step := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"preparing the nodes", in.everyNode(in.prepare)},
		{"kubeadm init", in.initFirst},
		{"kubeadm join", in.joinOthers},
		{"deploying the workload", in.deploy},
		{"finishing the nodes", in.everyNode(in.finish)},
	} {
		logf("%s", step.name)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}

func (in *installer) prepare(ctx context.Context, node topology.Node) error {
	script := "mkdir -p /etc/kubernetes/manifests\nuntil systemctl is-active --quiet containerd 2>/dev/null; do sleep 0.5; done\n"
	script += "apt-get update\nDEBIAN_FRONTEND=noninteractive apt-get install --yes lab-os=1.0\n"
	if !in.IsKubespray() {
		script += fmt.Sprintf(`DEBIAN_FRONTEND=noninteractive apt-get install --yes kubeadm=%[1]s kubelet=%[1]s kubectl=%[1]s
			apt-mark hold kubeadm kubelet kubectl
			apt-get clean`, in.From+"-1.1")
	}
	if node.Etcd {
		script += "systemctl start etcd"
	}
	return in.run(ctx, node, script)
}

func (in *installer) initFirst(ctx context.Context) error {
	first := in.Nodes()[0]
	var err error
	if in.IsKubespray() {
		// Kubespray's workers reach the API through nginx on their own address, so kube-proxy is pointed there.
		err = in.run(ctx, first, "kubeadm init --skip-phases=addon/coredns --config "+kubesprayConfig+" "+ignoredChecks+`
			kubectl -n kube-system get configmap kube-proxy -o yaml | sed 's|server: https://.*|server: https://127.0.0.1:6443|' | kubectl replace -f -`)
	} else {
		err = in.feed(ctx, first, "init.yaml", "kubeadm init "+ignoredChecks+" --config")
	}
	if err == nil {
		err = in.feed(ctx, first, "network.yaml", "kubectl apply -f")
	}
	if err != nil {
		return err
	}
	token, err := in.shell(ctx, first, nil, "kubeadm token create --ttl 1h")
	in.Token = strings.TrimSpace(token)
	return err
}

func (in *installer) joinOthers(ctx context.Context) error {
	shared := "ca.* sa.* front-proxy-ca.*"
	if !in.HostEtcd() {
		shared += " etcd/ca.*"
	}
	authorities, err := in.shell(ctx, in.Nodes()[0], nil, "cd /etc/kubernetes/pki; tar -c "+shared)
	if err != nil {
		return err
	}
	const join = "kubeadm join " + ignoredChecks + " --config"
	g, ctx := errgroup.WithContext(ctx)
	for _, node := range in.Nodes()[in.ControlPlanes:] {
		g.Go(func() error { return in.feed(ctx, node, "join.yaml", join) })
	}
	// etcd takes one new member at a time.
	g.Go(func() error {
		for _, node := range in.ControlPlaneNodes()[1:] {
			if _, err := in.shell(ctx, node, []byte(authorities), "mkdir -p /etc/kubernetes/pki; tar -x -C /etc/kubernetes/pki/"); err != nil {
				return err
			}
			if err := in.feed(ctx, node, "join.yaml", join); err != nil {
				return err
			}
		}
		return nil
	})
	return g.Wait()
}

// finish makes the edits that Kubespray makes after kubeadm.
func (in *installer) finish(ctx context.Context, node topology.Node) error {
	if !in.IsKubespray() {
		return nil
	}
	script := `useradd --system --no-create-home --shell /usr/sbin/nologin kube
		cd /etc/kubernetes
		chown kube . manifests
		`
	if !node.ControlPlane {
		return in.run(ctx, node, script+"sed -i 's|server: .*|server: https://localhost:6443|' kubelet.conf")
	}
	script += `sed -i 's|server: .*|server: https://127.0.0.1:6443|' admin.conf controller-manager.conf kubelet.conf scheduler.conf
		install -D -m 600 admin.conf /root/.kube/config
		`
	if in.HostEtcd() {
		// A joined node's manifest comes from the ConfigMap, which names the first node's certificate.
		// With the kubelet stopped, the new manifest costs no restart before the next boot.
		script += "systemctl stop kubelet\nsed -i 's|/node-cp1|/node-" + node.Name + "|' manifests/kube-apiserver.yaml"
	}
	return in.run(ctx, node, script)
}

func (in *installer) deploy(ctx context.Context) error {
	first := in.Nodes()[0]
	// Pods spread only over nodes that the controller has already cleared of its not-ready taint.
	err := in.run(ctx, first, `kubectl wait --for=condition=Ready nodes --all --timeout=3m
		while kubectl get nodes -o 'jsonpath={..taints}' | grep node.kubernetes.io/; do sleep 1; done`)
	if err != nil {
		return err
	}
	if in.IsKubespray() {
		if err := in.feed(ctx, first, "coredns.yaml", "kubectl apply -f"); err != nil {
			return err
		}
	}
	if err := in.feed(ctx, first, "web.yaml", "kubectl apply -f"); err != nil {
		return err
	}
	return in.run(ctx, first, "kubectl rollout status deployment web --timeout=3m")
}

func (in *installer) everyNode(f func(context.Context, topology.Node) error) func(context.Context) error {
	return func(ctx context.Context) error {
		g, ctx := errgroup.WithContext(ctx)
		for _, node := range in.Nodes() {
			g.Go(func() error { return f(ctx, node) })
		}
		return g.Wait()
	}
}

// feed renders an input file for node and runs command with its path as the last argument.
func (in *installer) feed(ctx context.Context, node topology.Node, file, command string) error {
	v := in.values
	v.Node = node
	data, err := render("files/input/"+file, v)
	if err != nil {
		return err
	}
	_, err = in.shell(ctx, node, data, "cat >"+inputFile+"; "+command+" "+inputFile)
	return err
}

func (in *installer) run(ctx context.Context, node topology.Node, script string) error {
	_, err := in.shell(ctx, node, nil, script)
	return err
}

func (in *installer) shell(ctx context.Context, node topology.Node, stdin []byte, script string) (string, error) {
	cmd := in.dir.NodeCommand(ctx, node.Name, "bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Stdin = bytes.NewReader(stdin)
	out, err := host.Output(cmd)
	if err != nil {
		return "", fmt.Errorf("%s: %w", node.Name, err)
	}
	return out, nil
}
