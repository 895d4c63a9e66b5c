package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Component names a list of extra arguments. Its value is the path of that list.
type Component string

// The first four are in a Cluster document, the kubelet's in an Init or Join document.
const (
	APIServerArgs         Component = "apiServer.extraArgs"
	ControllerManagerArgs Component = "controllerManager.extraArgs"
	SchedulerArgs         Component = "scheduler.extraArgs"
	EtcdArgs              Component = "etcd.local.extraArgs"
	KubeletArgs           Component = "nodeRegistration.kubeletExtraArgs"
)

var componentsOf = map[Kind][]Component{
	Cluster: {APIServerArgs, ControllerManagerArgs, SchedulerArgs, EtcdArgs},
	Init:    {KubeletArgs},
	Join:    {KubeletArgs},
}

func (c Component) path() []string { return strings.Split(string(c), ".") }

// Arg is a command-line flag, named without its dashes.
type Arg struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Args returns a component's extra arguments in order; a name may repeat. v1beta3 has no order, so they come sorted.
func (d *Document) Args(component Component) []Arg {
	var args []Arg
	switch stored := d.Get(component.path()...).(type) {
	case map[string]any:
		for _, name := range sortedKeys(stored) {
			value, _ := stored[name].(string)
			args = append(args, Arg{name, value})
		}
	case []any:
		for _, item := range stored {
			fields, _ := item.(map[string]any)
			name, _ := fields["name"].(string)
			value, _ := fields["value"].(string)
			args = append(args, Arg{name, value})
		}
	}
	return args
}

// SetArg gives a flag these values, at the place where it first stood. With no value it removes the flag.
// Values that already mean the same ("True" and "true") keep their spelling and their repeats, so that no manifest changes.
// v1beta3 cannot repeat a flag.
func (d *Document) SetArg(component Component, name string, values ...string) error {
	args := d.Args(component)
	var current []string
	for _, arg := range args {
		if arg.Name == name {
			current = append(current, arg.Value)
		}
	}
	if slices.EqualFunc(withoutEchoes(current), withoutEchoes(values), sameMeaning) {
		return nil
	}
	named := func(arg Arg) bool { return arg.Name == name }
	place := slices.IndexFunc(args, named)
	if place < 0 {
		place = len(args)
	}
	args = slices.DeleteFunc(args, named)
	for i, value := range values {
		args = slices.Insert(args, place+i, Arg{name, value})
	}
	return d.setArgs(component, args)
}

func (d *Document) setArgs(component Component, args []Arg) error {
	if len(args) == 0 {
		d.Delete(component.path()...)
		return nil
	}
	if d.APIVersion() != V1beta3 {
		return d.Set(args, component.path()...)
	}
	byName := map[string]string{}
	for _, arg := range args {
		if _, repeated := byName[arg.Name]; repeated {
			return fmt.Errorf("%s repeats %s, which %s cannot hold", component, arg.Name, V1beta3)
		}
		byName[arg.Name] = arg.Value
	}
	return d.Set(byName, component.path()...)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
