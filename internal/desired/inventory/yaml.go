package inventory

import "github.com/kuberefit/kuberefit/pkg/config"

// ParseLeniently reads YAML as the components do: the last of two equal keys wins. Kubespray writes such files.
// The error has a line and quotes no value.
func ParseLeniently(text []byte) (tree any, err error) {
	err = config.Unmarshal(text, &tree)
	return tree, err
}
