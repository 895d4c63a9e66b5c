package version_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/version"
)

func ExampleCheckUpgrade() {
	fmt.Println(version.CheckUpgrade(version.MustParse("1.33.4"), version.MustParse("v1.34.3")))
	fmt.Println(version.CheckUpgrade(version.MustParse("1.31.4"), version.MustParse("1.34.3")))
	fmt.Println(version.CheckUpgrade(version.MustParse("1.34.3"), version.MustParse("1.34.0")))
	// Output:
	// <nil>
	// v1.31.4 to v1.34.3 skips a minor version: upgrade to 1.32, then 1.33 first
	// v1.34.3 to v1.34.0 is a downgrade
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{"1.34.3": "v1.34.3", " v1.30.0\n": "v1.30.0", "v1.35.0-rc.1": "v1.35.0-rc.1", "v1.34.3+vendor.1": "v1.34.3"} {
		assert.Equal(t, want, version.MustParse(text).String())
	}
	for text, want := range map[string]string{"1.34": "no patch number", "stable-1": "not a version", "": "not a version", "1.34.x": "not a version"} {
		_, err := version.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestOrder(t *testing.T) {
	ascending := []string{"1.9.9", "1.10.0-alpha.1", "1.10.0-rc.2", "1.10.0-rc.10", "1.10.0", "1.10.2", "1.10.10", "2.0.0"}
	for i, a := range ascending {
		for j, b := range ascending {
			assert.Equal(t, i < j, version.MustParse(a).Less(version.MustParse(b)), "%s < %s", a, b)
		}
	}
}

func TestJSON(t *testing.T) {
	var v version.Version
	assert.ErrorContains(t, json.Unmarshal([]byte("1.30"), &v), "quoted string")
	for _, text := range []string{`"v1.34.3"`, `""`} {
		require.NoError(t, json.Unmarshal([]byte(text), &v))
		encoded, err := json.Marshal(v)
		require.NoError(t, err)
		assert.Equal(t, text, string(encoded))
	}
}

func TestCheckKubelet(t *testing.T) {
	for _, c := range []struct {
		kubelet, server string
		supported       bool
	}{
		{"1.34.3", "1.34.0", true}, {"1.31.0", "1.34.3", true}, {"1.30.9", "1.34.3", false},
		{"1.34.0", "1.33.9", false}, {"1.24.3", "1.26.0", true}, {"1.24.3", "1.27.0", false},
	} {
		assert.Equal(t, c.supported, version.CheckKubelet(version.MustParse(c.kubelet), version.MustParse(c.server)) == nil, "%+v", c)
	}
}

func TestAPackagesRevisionIsNoPreRelease(t *testing.T) {
	for text, want := range map[string]string{
		"1.34.3-1.1": "v1.34.3", "1.27.4-00": "v1.27.4", "v1.34.3-150500.1.1": "v1.34.3", "1.34.3-*": "v1.34.3", "1.35.0-rc.1": "v1.35.0-rc.1",
	} {
		assert.Equal(t, want, version.MustParse(text).String())
	}
}
