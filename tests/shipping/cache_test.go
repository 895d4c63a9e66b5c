//go:build shipping

package shipping

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCacheIsRepairedAndPruned(t *testing.T) {
	c := withTarball(t)
	c.run("ansible", c.task("one")...)
	binary := glob(t, c.cache("one")+"/*")[0]
	require.NoError(t, os.Truncate(binary, 1000))
	var older []string
	for age, digit := range []string{"1", "2", "3", "4"} {
		path := filepath.Join(c.cache("one"), strings.Repeat(digit, 64))
		require.NoError(t, os.WriteFile(path, nil, 0o700))
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -1-age)))
		older = append(older, path)
	}

	assert.Contains(t, c.run("ansible", c.task("one")...), answered)
	assert.ElementsMatch(t, []string{binary, older[0], older[1]}, glob(t, c.cache("one")+"/*"))
}

func TestUnsafeCacheIsRefused(t *testing.T) {
	c := withTarball(t)
	cache := c.cache("one")
	require.NoError(t, os.MkdirAll(cache, 0o700))
	for _, dir := range []string{filepath.Dir(cache), cache} {
		require.NoError(t, os.Chmod(dir, 0o777))
		assert.Contains(t, c.fail("ansible", c.task("one")...), "other users can write to "+dir+". ")
		require.NoError(t, os.Chmod(dir, 0o700))
	}
	if os.Geteuid() == 0 {
		require.NoError(t, os.Chown(cache, 12345, 0))
		assert.Contains(t, c.fail("ansible", c.task("one")...), "belongs to user 12345")
	}
	require.NoError(t, os.Remove(cache))
	require.NoError(t, os.Symlink(c.dir, cache))
	assert.Contains(t, c.fail("ansible", c.task("one")...), "is a symbolic link")
}

func TestDamagedUploadIsNotCached(t *testing.T) {
	c := withTarball(t)
	c.run("sh", "-c", `echo other | gzip >"$0"`, c.collection()+"/dist/linux-"+runtime.GOARCH+".gz")
	assert.Contains(t, c.fail("ansible", c.task("one")...), "do not have the SHA-256")
	assert.Empty(t, glob(t, c.cache("one")+"/*"))
}

func TestTheHostDecidesTheArchitecture(t *testing.T) {
	c := withTarball(t)
	c.setenv("PATH=" + c.path("fake") + ":" + c.path("bin"))

	c.write("fake/uname", "#!/bin/sh\necho Linux mips\n")
	assert.Contains(t, c.fail("ansible", c.task("one")...), "this host is Linux mips")

	c.write("fake/uname", "#!/bin/sh\necho Linux aarch64\n")
	// Whether the program then runs depends on the real processor.
	_ = c.command("ansible", c.task("one")...).Run()
	assert.FileExists(t, c.cache("one")+"/"+readBuild(t, c.collection()+"/dist/linux-arm64.json").SHA256)
}

func TestNoexecMounts(t *testing.T) {
	needRoot(t)
	c := withTarball(t)
	withNoexec := func(dir string, args ...string) []string {
		const script = `mkdir -p "$0" && mount -t tmpfs -o noexec,mode=755 tmpfs "$0" && exec ansible "$@"`
		return append([]string{"--mount", "sh", "-c", script, c.path(dir)}, c.task("one", args...)...)
	}
	assert.Contains(t, c.run("unshare", withNoexec("host/tmp", "--check")...), answered)
	assert.Contains(t, c.run("unshare", withNoexec("host/tmp")...), answered)
	assert.Contains(t, c.fail("unshare", withNoexec("host/cache-one")...), "is on "+c.path("host/cache-one")+", which is mounted noexec")
}
