package kubetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Binary returns the path of a real binary that `make tools` installed, such as "kubeadm" at "1.34.3".
// When it is missing the test is skipped, or fails under CI=true.
func Binary(t testing.TB, name, version string) string {
	t.Helper()
	cache := os.Getenv("KUBEREFIT_CACHE")
	if cache == "" {
		home, err := os.UserHomeDir()
		require.NoError(t, err)
		cache = filepath.Join(home, ".cache", "kuberefit")
	}
	suite := "kubernetes"
	if strings.HasPrefix(name, "etcd") {
		suite = "etcd"
	}
	path := filepath.Join(cache, "tools", suite+"-"+strings.TrimPrefix(version, "v"), "bin", name)
	if _, err := exec.LookPath(path); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("%s %s is not installed, run `make tools`: %v", name, version, err)
	}
	return path
}
