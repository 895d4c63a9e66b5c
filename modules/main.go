// Command modules is every Ansible module of the collection in one program.
package main

import "github.com/kuberefit/kuberefit/pkg/module"

var handlers = map[string]module.Handler{
	// One line per module, in alphabetical order.
}

func main() { module.Main(handlers) }
