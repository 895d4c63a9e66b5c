package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/kuberefit/kuberefit/pkg/mask"
)

const (
	aString  = "a string"
	aNumber  = "a number"
	aBoolean = "true or false"
	aList    = "a list"
	aMapping = "a mapping"
)

// fieldTypes lists the fields that are commonly read or edited. "*" is every item of a list or mapping.
// kubeadm checks the rest. A parent stands before its children.
var fieldTypes = map[Kind][][2]string{
	Cluster: {
		{"kubernetesVersion", aString}, {"controlPlaneEndpoint", aString}, {"certificatesDir", aString}, {"imageRepository", aString},
		{"networking", aMapping}, {"networking.*", aString}, {"featureGates", aMapping}, {"featureGates.*", aBoolean},
		{"apiServer", aMapping}, {"apiServer.certSANs", aList}, {"apiServer.certSANs.*", aString}, {"apiServer.extraVolumes", aList},
		{"controllerManager", aMapping}, {"controllerManager.extraVolumes", aList},
		{"scheduler", aMapping}, {"scheduler.extraVolumes", aList},
		{"etcd", aMapping}, {"etcd.local", aMapping}, {"etcd.local.dataDir", aString}, {"etcd.local.imageTag", aString},
		{"etcd.external", aMapping}, {"etcd.external.endpoints", aList},
		{"dns", aMapping}, {"dns.disabled", aBoolean}, {"proxy", aMapping}, {"proxy.disabled", aBoolean},
	},
	Init: {
		{"localAPIEndpoint", aMapping}, {"localAPIEndpoint.advertiseAddress", aString}, {"localAPIEndpoint.bindPort", aNumber},
		{"nodeRegistration", aMapping}, {"nodeRegistration.name", aString}, {"nodeRegistration.taints", aList},
		{"patches", aMapping}, {"patches.directory", aString}, {"skipPhases", aList}, {"skipPhases.*", aString}, {"timeouts", aMapping},
	},
	Join: {
		{"discovery", aMapping}, {"controlPlane", aMapping}, {"nodeRegistration", aMapping}, {"nodeRegistration.name", aString},
		{"patches", aMapping}, {"skipPhases", aList}, {"timeouts", aMapping},
	},
	Upgrade: {
		{"apply", aMapping}, {"apply.kubernetesVersion", aString}, {"apply.forceUpgrade", aBoolean},
		{"apply.certificateRenewal", aBoolean}, {"apply.etcdUpgrade", aBoolean}, {"apply.skipPhases", aList}, {"apply.ignorePreflightErrors", aList},
		{"node", aMapping}, {"node.certificateRenewal", aBoolean}, {"node.etcdUpgrade", aBoolean},
		{"node.skipPhases", aList}, {"node.ignorePreflightErrors", aList}, {"timeouts", aMapping},
	},
	Kubelet:   {{"clusterDNS", aList}, {"maxPods", aNumber}, {"featureGates", aMapping}, {"featureGates.*", aBoolean}},
	KubeProxy: {{"mode", aString}, {"clusterCIDR", aString}, {"featureGates", aMapping}, {"featureGates.*", aBoolean}},
}

func checkTypes(d *Document, root *yamlv3.Node) error {
	rules := append([][2]string{}, fieldTypes[d.Kind()]...)
	for _, component := range componentsOf[d.Kind()] {
		path := string(component)
		switch d.APIVersion() {
		case V1beta3:
			rules = append(rules, [2]string{path, aMapping}, [2]string{path + ".*", aString})
		case V1beta4:
			rules = append(rules, [2]string{path, aList}, [2]string{path + ".*", aMapping}, [2]string{path + ".*.*", aString})
		}
	}
	for _, rule := range rules {
		if err := checkField(d.fields, nil, strings.Split(rule[0], "."), rule[1], root); err != nil {
			return err
		}
	}
	return nil
}

func checkField(value any, path, rest []string, want string, root *yamlv3.Node) error {
	if len(rest) == 0 {
		if got := typeOf(value); value != nil && got != want {
			return fmt.Errorf("line %d: %s must be %s, not %s", lineOf(root, path), mask.Name(strings.Join(path, ".")), want, got)
		}
		return nil
	}
	children, _ := value.(map[string]any)
	if list, ok := value.([]any); ok {
		children = map[string]any{}
		for i, item := range list {
			children[strconv.Itoa(i)] = item
		}
	}
	for _, key := range sortedKeys(children) {
		if rest[0] == "*" || rest[0] == key {
			if err := checkField(children[key], append(path, key), rest[1:], want, root); err != nil {
				return err
			}
		}
	}
	return nil
}

func typeOf(value any) string {
	switch value.(type) {
	case string:
		return aString
	case bool:
		return aBoolean
	case []any:
		return aList
	case map[string]any:
		return aMapping
	}
	return aNumber
}

// lineOf follows a path as far as the text spells it out; the rest came from an anchor.
func lineOf(node *yamlv3.Node, path []string) int {
	if len(path) == 0 {
		return node.Line
	}
	for i, child := range slices.Backward(node.Content) {
		if node.Kind == yamlv3.SequenceNode && strconv.Itoa(i) == path[0] {
			return lineOf(child, path[1:])
		}
		if node.Kind == yamlv3.MappingNode && i%2 == 0 && child.Value == path[0] {
			return lineOf(node.Content[i+1], path[1:])
		}
	}
	return node.Line
}
