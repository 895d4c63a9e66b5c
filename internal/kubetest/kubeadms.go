package kubetest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// EachKubeadm runs a subtest for each real kubeadm: those of `make tools`, or those that the pattern in KUBEREFIT_KUBEADMS matches.
func EachKubeadm(t *testing.T, test func(t *testing.T, path string)) {
	var paths []string
	if pattern := os.Getenv("KUBEREFIT_KUBEADMS"); pattern != "" {
		paths, _ = filepath.Glob(pattern)
		require.NotEmpty(t, paths, "nothing matches KUBEREFIT_KUBEADMS")
	} else {
		paths = []string{Binary(t, "kubeadm", "1.30.3"), Binary(t, "kubeadm", "1.33.4"), Binary(t, "kubeadm", "1.34.3")}
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(filepath.Dir(path))), func(t *testing.T) { test(t, path) })
	}
}
