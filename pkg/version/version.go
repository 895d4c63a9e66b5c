// Package version holds Kubernetes versions and the rules for how far apart they may be.
package version

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

// Version is a full semantic version such as v1.34.3. Versions can be compared with ==.
// The zero value means "not known".
type Version struct {
	major, minor, patch uint
	preRelease          string
}

var (
	withoutPatch = regexp.MustCompile(`^v?\d+\.\d+$`)
	// A pre-release of Kubernetes or etcd starts with a word, so digits alone count a package's or an image's builds.
	packageRevision = regexp.MustCompile(`^(v?\d+\.\d+\.\d+)-[\d.*]+$`)
)

// Parse reads "1.34.3" or "v1.34.3", with an optional pre-release. Build metadata is dropped,
// and so is a package's revision, as in "1.34.3-1.1".
// A minor version alone or a label such as "stable-1" is an error, because its meaning changes over time.
func Parse(text string) (Version, error) {
	text = packageRevision.ReplaceAllString(strings.TrimSpace(text), "$1")
	if withoutPatch.MatchString(text) {
		return Version{}, fmt.Errorf("version %q has no patch number: write it in full, such as %s.0", text, text)
	}
	parsed, err := utilversion.ParseSemantic(text)
	if err != nil {
		return Version{}, fmt.Errorf("%q is not a version: write it like 1.34.3", text)
	}
	return Version{parsed.Major(), parsed.Minor(), parsed.Patch(), parsed.PreRelease()}, nil
}

// MustParse is [Parse] for constants. It panics on an error.
func MustParse(text string) Version {
	v, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return v
}

// Minor returns the second number: 34 for v1.34.3.
func (v Version) Minor() int { return int(v.minor) }

// IsZero reports whether the version is unknown.
func (v Version) IsZero() bool { return v == Version{} }

// String returns the version with its leading "v", or "" for the zero value.
func (v Version) String() string {
	if v.IsZero() {
		return ""
	}
	return "v" + v.Bare()
}

// Bare returns the version without the leading "v".
func (v Version) Bare() string {
	text := fmt.Sprintf("%d.%d.%d", v.major, v.minor, v.patch)
	if v.preRelease != "" {
		text += "-" + v.preRelease
	}
	return text
}

// Compare returns -1, 0 or +1 as v is older than, the same as, or newer than other.
func (v Version) Compare(other Version) int {
	order := cmp.Or(cmp.Compare(v.major, other.major), cmp.Compare(v.minor, other.minor), cmp.Compare(v.patch, other.patch))
	if order != 0 || v.preRelease == other.preRelease {
		return order
	}
	if utilversion.MustParseSemantic(v.Bare()).LessThan(utilversion.MustParseSemantic(other.Bare())) {
		return -1
	}
	return 1
}

// Less reports whether v is older than other.
func (v Version) Less(other Version) bool { return v.Compare(other) < 0 }

// MarshalJSON writes the version as a string.
func (v Version) MarshalJSON() ([]byte, error) { return json.Marshal(v.String()) }

// UnmarshalJSON reads a string; null and "" are the zero value. A number is refused, since 1.30 has by then become 1.3.
func (v *Version) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return fmt.Errorf("a version must be a quoted string such as \"1.34.3\", not %s (as a number, 1.30 would mean 1.3)", data)
	}
	if text == "" {
		*v = Version{}
		return nil
	}
	parsed, err := Parse(text)
	*v = parsed
	return err
}
