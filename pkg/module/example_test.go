package module_test

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/kuberefit/kuberefit/pkg/module"
)

// Copied into a playbook's library/ folder as "absent", this program is a module that removes a file.
func Example() {
	absent := func(_ context.Context, call *module.Call) (module.Result, error) {
		var options struct {
			Path string `json:"path" module:"required"`
		}
		if err := call.Options(&options); err != nil {
			return module.Result{}, err
		}
		_, err := os.Lstat(options.Path)
		if errors.Is(err, fs.ErrNotExist) {
			return module.Result{}, nil
		}
		if err == nil && !call.CheckMode {
			err = os.Remove(options.Path)
		}
		return module.Result{Changed: err == nil}, err
	}
	module.Main(map[string]module.Handler{"absent": absent})
}
