package inventory

import (
	"fmt"

	"sigs.k8s.io/yaml"
)

// ParseLeniently reads YAML as the components do: the last of two equal keys wins. Kubespray writes such files.
func ParseLeniently(text []byte) (tree any, err error) {
	const limit = 1 << 20
	if len(text) > limit {
		return nil, fmt.Errorf("%d bytes is more than the limit of %d", len(text), limit)
	}
	err = yaml.Unmarshal(text, &tree)
	return tree, err
}
