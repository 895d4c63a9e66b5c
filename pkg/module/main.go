package module

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"k8s.io/klog/v2"
)

// Main runs the module that Ansible asked for, prints its answer and exits.
//
// The first argument of the program is the file that holds the task's options as JSON, or "-" for
// standard input. An optional second one names the module, in place of the name that Ansible sent.
//
// SIGTERM and SIGINT cancel the handler's context. A lost connection (SIGHUP, SIGPIPE) does not,
// since work that is cut off halfway leaves a host worse off than work that nobody watches.
func Main(modules map[string]Handler) {
	// Under async, anything on stderr overwrites the result's own stderr key.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	log.SetOutput(io.Discard)

	// Caught and dropped, because signal.Ignore would be inherited by child processes.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	succeeded := serve(ctx, modules, os.Args[1:], os.Stdin, os.Stdout)
	stop()
	if !succeeded {
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(ctx context.Context, modules map[string]Handler, args []string, stdin io.Reader, stdout io.Writer) bool {
	call := &Call{}
	answer := respond(ctx, modules, call, args, stdin)
	return answer.write(stdout, call) == nil && answer["failed"] == false
}

func respond(ctx context.Context, modules map[string]Handler, call *Call, args []string, stdin io.Reader) (reply answer) {
	defer func() {
		if cause := recover(); cause != nil {
			reply = newAnswer(Result{}, fmt.Errorf("the module crashed, which is a bug: %v", cause))
			reply["exception"] = string(debug.Stack())
		}
	}()
	name, err := call.load(args, stdin)
	if err != nil {
		return newAnswer(Result{}, err)
	}
	handler, known := modules[name]
	if !known {
		names := strings.Join(slices.Sorted(maps.Keys(modules)), ", ")
		return newAnswer(Result{}, fmt.Errorf("this program has no module %q; it has %s", name, names))
	}
	result, err := handler(ctx, call)
	call.verbatim = result.Verbatim
	return newAnswer(result, err)
}

// load fills the call from the program's arguments and returns the module's short name.
func (c *Call) load(args []string, stdin io.Reader) (string, error) {
	if len(args) < 1 || len(args) > 2 {
		return "", errors.New("this program is run by Ansible; its arguments are a JSON file of options (- for standard input) and, optionally, a module name")
	}
	var data []byte
	var err error
	if args[0] == "-" {
		data, err = io.ReadAll(stdin)
	} else {
		data, err = os.ReadFile(args[0])
	}
	if err != nil {
		return "", fmt.Errorf("read the module's options: %w", err)
	}
	parsed, err := parseJSON(data)
	if err != nil {
		return "", fmt.Errorf("the module's options are not JSON: %w", err)
	}
	options, ok := withoutOmitted(parsed).(map[string]any)
	if !ok {
		return "", errors.New("the module's options are not a JSON object")
	}

	var settings struct {
		CheckMode bool   `json:"_ansible_check_mode"`
		Diff      bool   `json:"_ansible_diff"`
		NoLog     bool   `json:"_ansible_no_log"`
		Name      string `json:"_ansible_module_name"`
	}
	// An unreadable check-mode flag must not turn into a real run.
	if err := (&decoder{ignoreUnknown: true}).decode(options, &settings); err != nil {
		return "", err
	}
	maps.DeleteFunc(options, func(key string, _ any) bool { return strings.HasPrefix(key, "_ansible_") })
	c.CheckMode, c.Diff, c.noLog, c.options = settings.CheckMode, settings.Diff, settings.NoLog, options

	name := settings.Name
	if len(args) == 2 {
		name = args[1]
	}
	return name[strings.LastIndex(name, ".")+1:], nil
}
