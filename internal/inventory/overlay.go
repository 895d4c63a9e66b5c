package inventory

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kuberefit/kuberefit/internal/cri"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/version"
)

// Overlay holds the values of those variables of [OverlayNames] that the inventory sets. They are laid over the
// configuration that the cluster has, so a setting that the inventory does not mention keeps its value.
type Overlay map[string]any

// OverlayNames returns the variables that reach the cluster's configuration.
func OverlayNames() []string {
	var names []string
	for _, variable := range flagVariables {
		names = append(names, variable.name)
	}
	for _, variable := range extraArgVariables {
		names = append(names, variable.name)
	}
	return append(names, etcdVersionVariable)
}

type flagKey struct {
	component config.Component
	flag      string
}

type flagValue struct {
	variable string
	values   []string
}

// Apply sets the overlay's values in a ClusterConfiguration. etcd's apply only where kubeadm runs etcd.
func (o Overlay) Apply(cluster *config.Document) error {
	flags, err := o.flags()
	if err != nil {
		return err
	}
	stacked := cluster.Get("etcd", "external") == nil
	for _, key := range slices.SortedFunc(maps.Keys(flags), func(a, b flagKey) int { return strings.Compare(a.flag, b.flag) }) {
		if key.component == config.EtcdArgs && !stacked {
			continue
		}
		if err := cluster.SetArg(key.component, key.flag, flags[key].values...); err != nil {
			return fmt.Errorf("%s: %w", flags[key].variable, err)
		}
	}
	if isBlank(o[etcdVersionVariable]) || !stacked {
		return nil
	}
	return o.pinEtcd(cluster)
}

// Sets reports whether a variable decides a flag.
func (o Overlay) Sets(component config.Component, flag string) bool {
	flags, _ := o.flags() // Apply reports the error.
	_, set := flags[flagKey{component, flag}]
	return set
}

func (o Overlay) flags() (map[flagKey]flagValue, error) {
	flags := map[flagKey]flagValue{}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if !slices.Contains(OverlayNames(), name) {
			problems = append(problems, fmt.Errorf("%s is not a variable that kuberefit applies", name))
		}
	}
	for _, variable := range flagVariables {
		values, err := texts(variable.name, o[variable.name])
		problems = append(problems, err)
		// An empty value is how Kubespray's samples spell "not set".
		if joined := strings.Join(values, ","); joined != "" {
			for _, component := range variable.components {
				flags[flagKey{component, variable.flag}] = flagValue{variable.name, []string{joined}}
			}
		}
	}
	for _, variable := range extraArgVariables {
		args, isMap := o[variable.name].(map[string]any)
		if !isMap && !isBlank(o[variable.name]) {
			problems = append(problems, fmt.Errorf("%s must map flag names to values", variable.name))
		}
		for flag, value := range args {
			values, err := texts(variable.name+"."+flag, value)
			problems = append(problems, err)
			flags[flagKey{variable.component, strings.TrimLeft(flag, "-")}] = flagValue{variable.name, values}
		}
	}
	return flags, errors.Join(problems...)
}

func isBlank(value any) bool {
	list, isList := value.([]any)
	return value == nil || value == "" || isList && len(list) == 0
}

func (o Overlay) pinEtcd(cluster *config.Document) error {
	text, isText := o[etcdVersionVariable].(string)
	wanted, err := version.Parse(text)
	if !isText || err != nil {
		return fmt.Errorf("%s must be a full version in quotes, such as \"3.5.26\", not %v", etcdVersionVariable, o[etcdVersionVariable])
	}
	present := cluster.Text("etcd", "local", "imageTag")
	if cri.TagVersion("etcd:"+present) == wanted {
		return nil
	}
	// etcd's own images are tagged v3.5.26, and Kubernetes' 3.5.26-0.
	tag := wanted.Bare() + "-0"
	if strings.HasPrefix(present, "v") {
		tag = wanted.String()
	}
	return cluster.Set(tag, "etcd", "local", "imageTag")
}

// texts spells a scalar or a list of scalars as flag values. Null has none.
func texts(variable string, value any) ([]string, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case float64:
		return []string{strconv.FormatFloat(value, 'f', -1, 64)}, nil
	case map[string]any:
		return nil, fmt.Errorf("%s must be a value or a list of values, not a mapping", variable)
	case []any:
		var all []string
		for _, item := range value {
			values, err := texts(variable, item)
			if err != nil {
				return nil, err
			}
			all = append(all, values...)
		}
		return all, nil
	}
	return []string{fmt.Sprint(value)}, nil
}
