package module

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/version"
)

type common struct {
	Kubeconfig string `json:"kubeconfig"`
}

type drain struct {
	Retries int    `json:"retries"`
	Mode    string `json:"mode" module:"required"`
}

type everything struct {
	common
	State    string            `json:"state" module:"choices=present|absent"`
	Force    bool              `json:"force"`
	Count    int               `json:"count,omitempty"`
	Port     uint16            `json:"port"`
	Ratio    float64           `json:"ratio"`
	Renew    *bool             `json:"renew"`
	Label    *string           `json:"label"`
	Timeout  time.Duration     `json:"timeout"`
	Phases   []string          `json:"phases"`
	Ports    []int             `json:"ports"`
	Parts    []string          `json:"parts" module:"choices=a|b"`
	Args     map[string]string `json:"args"`
	Anything any               `json:"anything"`
	Raw      json.RawMessage   `json:"raw"`
	Drain    drain             `json:"drain"`
	Drains   []drain           `json:"drains"`
	Version  version.Version   `json:"version"`
	PIN      int               `json:"pin" module:"secret"`
	Skipped  string            `json:"-"`
}

func defaults() everything {
	return everything{
		common: common{"admin.conf"}, State: "present", Force: true, Count: 7, Timeout: time.Minute,
		Phases: []string{"default"}, Args: map[string]string{"default": "x"}, Drain: drain{Retries: 3},
	}
}

func decode(t *testing.T, options string, into any) error {
	t.Helper()
	var call Call
	_, err := call.load([]string{"-"}, strings.NewReader(options))
	require.NoError(t, err)
	return call.Options(into)
}

func TestOptionsAcceptWhatAnsibleSends(t *testing.T) {
	for options, change := range map[string]func(*everything){
		`{"_ansible_future": 1, "count": null, "phases": null}`:                             func(*everything) {},
		`{"force": "", "count": "", "renew": "", "phases": "", "drain": "", "version": ""}`: func(*everything) {},
		`{"state": "", "kubeconfig": "__omit_place_holder__1f"}`:                            func(*everything) {},

		`{"kubeconfig": "", "label": ""}`:                      func(o *everything) { o.Kubeconfig, o.Label = "", new("") },
		`{"kubeconfig": 10000000, "label": true}`:              func(o *everything) { o.Kubeconfig, o.Label = "10000000", new("true") },
		`{"force": "No", "renew": "yes"}`:                      func(o *everything) { o.Force, o.Renew = false, new(true) },
		`{"force": 0, "renew": false}`:                         func(o *everything) { o.Force, o.Renew = false, new(false) },
		`{"count": " 5", "port": 443.0, "ratio": "0.5"}`:       func(o *everything) { o.Count, o.Port, o.Ratio = 5, 443, 0.5 },
		`{"timeout": 90}`:                                      func(o *everything) { o.Timeout = 90 * time.Second },
		`{"timeout": "1.5"}`:                                   func(o *everything) { o.Timeout = 1500 * time.Millisecond },
		`{"timeout": "10m"}`:                                   func(o *everything) { o.Timeout = 10 * time.Minute },
		`{"phases": "a, b,", "ports": 80}`:                     func(o *everything) { o.Phases, o.Ports = []string{"a", "b"}, []int{80} },
		`{"phases": "[::1]:6443", "ports": "[1, \"2\"]"}`:      func(o *everything) { o.Phases, o.Ports = []string{"[::1]:6443"}, []int{1, 2} },
		`{"phases": ["a,b", null, "__omit_place_holder__1f"]}`: func(o *everything) { o.Phases = []string{"a,b"} },
		`{"phases": []}`:                                       func(o *everything) { o.Phases = []string{} },
		`{"args": {"v": 2, "gone": null}}`:                     func(o *everything) { o.Args = map[string]string{"v": "2"} },
		`{"args": "{\"v\": true}"}`:                            func(o *everything) { o.Args = map[string]string{"v": "true"} },
		`{"anything": {"a": [1, "", null]}}`:                   func(o *everything) { o.Anything = map[string]any{"a": []any{1.0, "", nil}} },
		`{"raw": [1.30, "__omit_place_holder__1f"]}`:           func(o *everything) { o.Raw = json.RawMessage(`[1.30]`) },
		`{"drain": {"mode": 1}}`:                               func(o *everything) { o.Drain.Mode = "1" },
		`{"drains": {"mode": "x", "retries": "2"}}`:            func(o *everything) { o.Drains = []drain{{2, "x"}} },
		`{"version": "v1.30.0"}`:                               func(o *everything) { o.Version = version.MustParse("1.30.0") },
	} {
		got, want := defaults(), defaults()
		change(&want)
		require.NoError(t, decode(t, options, &got), options)
		assert.Equal(t, want, got, options)
	}
}

func TestOptionsNameWhatIsWrong(t *testing.T) {
	for options, want := range map[string]string{
		`{"kubconfig": "x"}`:         "unknown option kubconfig: did you mean kubeconfig?",
		`{"zzzzzzzz": 1}`:            "unknown option zzzzzzzz: the options are anything, args,",
		`{"Skipped": "x"}`:           "unknown option Skipped",
		`{"drain": {"retrys": 1}}`:   "unknown option drain.retrys: did you mean retries?\noption drain.mode is required",
		`{"drains": [{"mode": ""}]}`: "option drains[0].mode is required",
		`{"state": "latest"}`:        `option state: "latest" is not one of present, absent`,
		`{"parts": "a,c"}`:           `option parts: "c" is not one of a, b`,
		`{"force": "maybe"}`:         `option force: expected true or false, got "maybe"`,
		`{"count": 1.5}`:             "option count: expected a whole number, got 1.5",
		`{"port": 70000}`:            "option port: 70000 is out of range",
		`{"port": -1}`:               "option port: -1 is out of range",
		`{"ratio": "NaN"}`:           "option ratio: expected a number",
		`{"timeout": -1}`:            "option timeout: expected a number of seconds",
		`{"timeout": "soon"}`:        "option timeout: expected a number of seconds",
		`{"kubeconfig": ["a"]}`:      "option kubeconfig: expected a string, got a list",
		`{"args": "v=2"}`:            `option args: expected a dictionary, got "v=2"`,
		`{"args": {"v": {}}}`:        "option args.v: expected a string, got a dictionary",
		`{"version": 1.3}`:           "option version: a version must be a quoted string",
		`{"pin": "12x4"}`:            "option pin: the value, which is secret, has the wrong type or form",
	} {
		assert.ErrorContains(t, decode(t, options, new(defaults())), want)
	}
}

func TestOptionsLeaveSharedDefaultsAlone(t *testing.T) {
	shared := defaults()
	shared.Renew = new(true)
	options := shared
	require.NoError(t, decode(t, `{"renew": false, "phases": ["x"], "args": {"default": "y"}}`, &options))
	assert.True(t, *shared.Renew)
	assert.Equal(t, defaults().Phases, shared.Phases)
	assert.Equal(t, defaults().Args, shared.Args)
}

func TestOptionsReportProgrammingErrors(t *testing.T) {
	assert.ErrorContains(t, decode(t, `{}`, defaults()), "pointer to a struct")
	assert.ErrorContains(t, decode(t, `{}`, &struct {
		Name string `json:"name" module:"requird"`
	}{}), `unknown rule "requird"`)
}
