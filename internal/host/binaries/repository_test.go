package binaries

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/version"
)

func TestRetarget(t *testing.T) {
	const upstream = "https://repo.invalid/core:/stable:/"
	// MOVES stands for the minors that must go from 33 to 34. All else must stay.
	for name, text := range map[string]string{
		"key named for the minor.list": "deb [signed-by=/etc/apt/keyrings/v1.33/deb.gpg] " + upstream + "vMOVES/deb/ /\n",
		"comments.list":                "# deb " + upstream + "v1.34/deb/ /\ndeb " + upstream + "vMOVES/deb / # was " + upstream + "v1.33/deb",
		"mirror.list":                  "deb https://me:pw@repo.invalid/k8s/vMOVES/deb/ /\ndeb https://repo.invalid/tool/v1.40/deb/ /\n",
		"runtime.list":                 "deb https://repo.invalid/addons:/cri-o:/stable:/v1.33/deb/ /\n",
		"older minors.list":            "deb " + upstream + "v1.32/deb/ /\ndeb " + upstream + "vMOVES/deb/ /\ndeb-src " + upstream + "vMOVES/deb/ /\n",
		"target present.list":          "deb " + upstream + "v1.33/deb/ /\ndeb " + upstream + "v1.34/deb/ /\n",
		"disabled stanza.sources":      "Types: deb\nURIs: " + upstream + "v1.34/deb/\nEnabled: no\n\nTypes: deb\nURIs: " + upstream + "vMOVES/deb/\nSuites: /\n",
		"yum.repo":                     "[k8s]\nbaseurl=" + upstream + "vMOVES/rpm/\nenabled=0\ngpgkey=" + upstream + "vMOVES/rpm/repodata/repomd.xml.key\n",
	} {
		t.Run(name, func(t *testing.T) {
			path := writeFile(t, filepath.Join(t.TempDir(), name), strings.ReplaceAll(text, "MOVES", "1.33"))
			files, err := readRepositories(path)
			require.NoError(t, err)
			files.retarget(wanted, []Binary{{Name: "kubelet", Version: version.MustParse("1.33.4")}})
			require.NoError(t, files.save())
			assert.Equal(t, strings.ReplaceAll(text, "MOVES", "1.34"), readFile(t, path))
		})
	}
}
