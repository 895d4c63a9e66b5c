package config_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kuberefit/kuberefit/pkg/config"
)

func TestDiff(t *testing.T) {
	const pod = "apiVersion: v1\nkind: Pod\n"
	for name, c := range map[string]struct{ before, after, want string }{
		"spelling":         {v4Cluster + "a: 8760h\nb: 'True'\nproxy: {}\nc: ''", v4Cluster + "a: 8760h0m0s\nb: true", "[]"},
		"API versions":     {v3Cluster + "apiServer: {extraArgs: {a: '', b: x}}", v4Cluster + "apiServer: {extraArgs: [{name: b, value: x}, {name: a, value: ''}]}", "[]"},
		"SAN order":        {v4Cluster + "apiServer: {certSANs: [a, b, a]}", v4Cluster + "apiServer: {certSANs: [b, a]}", "[]"},
		"empty argument":   {v3Cluster, v3Cluster + "apiServer: {extraArgs: {a: ''}}", `[apiServer.extraArgs.a: (unset) -> ""]`},
		"no taints":        {v4Cluster, v4Cluster + "nodeRegistration: {taints: []}", "[nodeRegistration.taints: (unset) -> []]"},
		"zero is a value":  {pod + "maxPerCore: null", pod + "maxPerCore: 0", "[maxPerCore: (unset) -> 0]"},
		"flag order":       {pod + "command: [x, --a=1, --b]", pod + "command: [x, --b=true, --a=1]", "[]"},
		"repeated flag":    {pod + "command: [x, --a=1, --a=2]", pod + "command: [x, --a=2, --a=1]", "[command.--a: 1, 2 -> 2, 1]"},
		"restated flag":    {v4Cluster + "scheduler: {extraArgs: [{name: a, value: 'False'}, {name: a, value: 'false'}]}", v4Cluster + "scheduler: {extraArgs: [{name: a, value: 'false'}]}", "[]"},
		"unknown variable": {pod + "env: [{name: DB_PASS, value: a}, {name: X, value: a}]", pod + "env: [{name: X, value: b}, {name: TZ, value: UTC}]", "[env.DB_PASS: ******** -> (unset) env.TZ: (unset) -> UTC env.X: ******** -> ********]"},
		"plain command":    {pod + "command: [sh, a, b]", pod + "command: [sh, b, a]", `[command: ["sh","a","b"] -> ["sh","b","a"]]`},
		"environment":      {pod + "c: {env: [{name: A, value: 'True'}, {name: B, value: b}]}", pod + "c: {env: [{name: B, value: b}, {name: A, value: 'true'}]}", "[c.env.A: True -> true]"},
		"empty volume":     {pod, pod + "volumes: [{name: v, emptyDir: {}}]", `[volumes.v: (unset) -> ""]`},
		"volume mounted twice": {
			pod + "volumeMounts: [{name: v, mountPath: /a}]", pod + "volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /b}]",
			"[volumeMounts.v.mountPath: /a -> /a, /b]",
		},
		"secrets": {
			pod + "certificateKey: one\ncommand: [x, --token-auth-file=/a]", pod + "certificateKey: two\nbootstrapTokens: [{token: t}]\ncommand: [x, --oidc-client-secret=s]",
			"[bootstrapTokens: (unset) -> ******** certificateKey: ******** -> ******** command.--oidc-client-secret: (unset) -> ******** command.--token-auth-file: /a -> (unset)]",
		},
	} {
		assert.Equal(t, c.want, fmt.Sprint(config.Diff(parse(t, c.before)[0], parse(t, c.after)[0])), name)
	}
}

func TestAChangeOfItemsSaysWhatItAddsAndRemoves(t *testing.T) {
	for want, change := range map[string]config.Change{
		"a.crt: adds x, y [names]": {After: "x, y", Source: "names"},
		"a.crt: removes z":         {Before: "z"},
		"a.crt: adds x; removes z": {Before: "z", After: "x"},
	} {
		change.Path, change.Items = "a.crt", true
		assert.Equal(t, want, change.String())
	}
}
