package artifact

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/tests/lab/internal/host"
)

// hostTools maps the programs that the lab runs to their Debian packages.
var hostTools = map[string]string{
	"mmdebstrap": "mmdebstrap",
	"ssh":        "openssh-client",
	"ssh-keygen": "openssh-client",
	"nsenter":    "util-linux",
}

func (b builder) installHostTools(ctx context.Context) error {
	var missing []string
	for program, pkg := range hostTools {
		if _, err := exec.LookPath(program); err != nil && !slices.Contains(missing, pkg) {
			missing = append(missing, pkg)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return b.installPackages(ctx, missing...)
}

func (b builder) installPackages(ctx context.Context, missing ...string) error {
	b.logf("installing %s", strings.Join(missing, ", "))
	// One unreachable third-party source fails the update; the install shows whether that matters.
	updateErr := host.Run(ctx, "apt-get", "update", "-q")
	args := []string{"DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=300", "install", "-qy", "--no-install-recommends"}
	if err := host.Run(ctx, "env", append(args, missing...)...); err != nil {
		return errors.Join(err, updateErr)
	}
	return nil
}

const suite = "bookworm"

var bootstrapArgs = []string{
	"--mode=root", "--variant=apt",
	"--include=systemd,systemd-sysv,dbus,openssh-server,python3,python3-apt,sudo,containerd,runc,containernetworking-plugins," +
		"iptables,iproute2,conntrack,ethtool,procps,kmod,openssl,curl,ca-certificates,busybox-static,netbase,nginx,libnginx-mod-stream",
	"--dpkgopt=force-unsafe-io",
	"--dpkgopt=path-exclude=/usr/share/doc/*",
	"--dpkgopt=path-exclude=/usr/share/locale/*",
	// nginx belongs in an image, not on the nodes.
	`--customize-hook=cp "$1/usr/sbin/nginx" "$1/usr/lib/nginx/modules/ngx_stream_module.so" "$1/.."`,
	`--customize-hook=chroot "$1" dpkg --purge libnginx-mod-stream nginx nginx-common`,
	`--customize-hook=rm -f "$1"/etc/apt/apt.conf.d/99mmdebstrap "$1"/etc/apt/sources.list "$1"/etc/apt/sources.list.d/*`,
}

// system builds a Debian root file system in root/, with nginx's program and stream module beside it.
func (b builder) system(ctx context.Context) (string, error) {
	return b.cached(ctx, "debian-"+suite, []any{bootstrapArgs}, func(tmp string) error {
		// The machine's proxy settings apply to the bootstrap too.
		acquire, err := host.Output(host.Command(ctx, "apt-config", "dump", "Acquire"))
		if err != nil {
			return err
		}
		aptConf := filepath.Join(tmp, "apt.conf")
		if err := os.WriteFile(aptConf, []byte(acquire), 0o600); err != nil {
			return err
		}
		// A private mount namespace, so that an interrupted bootstrap leaves no /dev or /proc mounted in the cache.
		args := slices.Concat([]string{"--mount", "mmdebstrap", "--aptopt=" + aptConf}, bootstrapArgs, []string{suite, filepath.Join(tmp, "root")})
		if err := host.Run(ctx, "unshare", args...); err != nil {
			return err
		}
		return os.Remove(aptConf)
	})
}
