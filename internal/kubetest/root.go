package kubetest

import (
	"os"
	"os/exec"
	"testing"

	"github.com/kuberefit/kuberefit/internal/host/command"
)

// NeedRoot skips a test that lacks root or these tools. Under CI it installs the Debian packages, and skips nothing.
func NeedRoot(t testing.TB, packages string, tools ...string) {
	underCI, unavailable := os.Getenv("CI") == "true", t.Skipf
	if underCI {
		unavailable = t.Fatalf
	}
	if os.Geteuid() != 0 {
		unavailable("needs root, for namespaces of its own")
	}
	for _, name := range tools {
		if command.Find(name) == "" && underCI {
			output, _ := exec.CommandContext(t.Context(), "sh", "-c", "apt-get update; apt-get install --yes --no-install-recommends -o DPkg::Lock::Timeout=600 $0", packages).CombinedOutput()
			t.Logf("%s", output)
		}
		if command.Find(name) == "" {
			unavailable("needs %s; on Debian: apt-get install %s", name, packages)
		}
	}
}
