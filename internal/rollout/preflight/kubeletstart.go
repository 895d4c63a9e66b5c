package preflight

import (
	"context"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/desired/overlay"
	"github.com/kuberefit/kuberefit/internal/health"
	"github.com/kuberefit/kuberefit/pkg/plan"
)

// checkFiles finds those that a kubelet opens only once it runs, or when a pod starts.
func (k kubeletCheck) checkFiles() {
	refuse := func(setting, path string, variables []string) {
		if !filepath.IsAbs(path) {
			return
		}
		if _, err := os.Stat(path); err != nil {
			k.found.refuse(plan.HostCheck, k.Host.Host.Name, "the kubelet's %s names %s, which is not on the node; %s", setting, path, correction(variables))
		}
	}
	for _, field := range []string{"resolvConf", "tlsCertFile", "tlsPrivateKeyFile", "authentication.x509.clientCAFile"} {
		refuse(field, merge.Text(merge.At(field).Get(k.edit.Wanted.Settings())), k.blameFields(field))
	}
	for _, flag := range []string{"image-credential-provider-config", "image-credential-provider-bin-dir", "cloud-config"} {
		refuse("--"+flag, k.edit.Wanted.Last(flag), k.blameFlag(flag))
	}
}

// kernelDefaults are those that a kubelet sets, or with protectKernelDefaults insists on.
var kernelDefaults = map[string]string{
	"vm.overcommit_memory": "1", "vm.panic_on_oom": "0", "kernel.panic": "10", "kernel.panic_on_oops": "1", "kernel.keys.root_maxkeys": "1000000", "kernel.keys.root_maxbytes": "25000000",
}

func (k kubeletCheck) checkSysctls(root string) {
	if merge.At("protectKernelDefaults").Get(k.edit.Wanted.Settings()) != true {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(kernelDefaults)) {
		if text, err := os.ReadFile(filepath.Join(root, strings.ReplaceAll(name, ".", "/"))); err == nil && strings.TrimSpace(string(text)) != kernelDefaults[name] {
			k.found.refuse(plan.HostCheck, k.Host.Host.Name, "with protectKernelDefaults the kubelet would not start, since %s is %s; run `sysctl %[1]s=%[3]s` and make that last", name, strings.TrimSpace(string(text)), kernelDefaults[name])
		}
	}
}

// checkNameServers asks each that pods will newly be given. A host that cannot reach the present ones cannot judge a Service's address.
func (k kubeletCheck) checkNameServers(ctx context.Context) {
	servers := func(settings any) []string { return overlay.Texts(merge.At("clusterDNS").Get(settings)) }
	present, domain := servers(k.edit.Present.Settings()), merge.Text(merge.At("clusterDomain").Get(k.edit.Wanted.Settings()))
	for _, server := range servers(k.edit.Wanted.Settings()) {
		address, err := netip.ParseAddr(server)
		if err != nil || slices.Contains(present, server) || health.ServesDNS(ctx, server, domain) == nil {
			continue
		}
		if address.IsLinkLocalUnicast() || len(present) > 0 && health.ServesDNS(ctx, present[0], domain) == nil {
			k.found.refuse(plan.EndpointCheck, k.Host.Host.Name, "the kubelet would give pods the DNS address %s, where nothing serves the cluster's names; install that server first, or %s",
				server, correction(k.blameFields("clusterDNS")))
		}
	}
}
