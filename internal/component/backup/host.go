package backup

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/kuberefit/kuberefit/internal/component/etcdservice"
	"github.com/kuberefit/kuberefit/internal/host/binaries"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
	"github.com/kuberefit/kuberefit/internal/host/node"
	"github.com/kuberefit/kuberefit/internal/host/staticpod"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Records are kuberefit's own that describe a host's files, and so go back with them.
var Records = []string{"owned.json", "etcd-settings.json"}

// PackHost returns the archive of the machine that it runs on. host is nil where that is no node.
func PackHost(ctx context.Context, state node.State, host *node.Host) ([]byte, error) {
	var roots []string
	versions := map[string]version.Version{}
	for _, record := range Records {
		roots = append(roots, filepath.Join(string(state), record))
	}
	members, err := etcdservice.Find(ctx)
	for _, member := range members {
		roots = append(append(roots, member.EnvironmentFiles...), filepath.Dir(member.Env["ETCD_CERT_FILE"]))
		own, errVersion := binaries.VersionOf(ctx, "etcd", member.Executable())
		versions["etcd"], err = own, errors.Join(err, errVersion)
	}
	if err == nil && host != nil {
		for _, binary := range host.Binaries {
			versions[binary.Name] = binary.Version
		}
		var own []string
		own, err = pathsOfNode(ctx, host)
		roots = append(roots, own...)
	}
	if err != nil {
		return nil, err
	}
	return Pack(versions, roots)
}

func pathsOfNode(ctx context.Context, host *node.Host) ([]string, error) {
	service, err := node.KubeletService(ctx)
	if err != nil {
		return nil, err
	}
	line, err := service.CommandLine(ctx)
	if err != nil {
		return nil, err
	}
	sources, errSources := kubeletconf.Read(line, host.KubeletConfig)
	manifests, err := staticpod.Load(node.ManifestDir)
	paths := sources.Paths()
	if server := manifests[staticpod.APIServer]; server != nil {
		paths = append(paths, node.ConfigDir, node.CertDirOf(server))
		for _, flag := range []string{"encryption-provider-config", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "audit-policy-file", "admission-control-config-file", "authentication-config", "authorization-config"} {
			if server.Flag(flag) != "" {
				paths = append(paths, server.HostPath(server.Flag(flag)))
			}
		}
	}
	return paths, errors.Join(errSources, err)
}
