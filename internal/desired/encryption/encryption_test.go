package encryption

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func derived() string { return "derived" }

func parsed(t *testing.T, groups string) *Config {
	var tree any
	require.NoError(t, yaml.Unmarshal([]byte("{apiVersion: v1, kind: EncryptionConfiguration, resources: "+groups+"}"), &tree))
	config, err := From(tree)
	require.NoError(t, err)
	return config
}

func TestEveryServerReadsWhatAnyWrites(t *testing.T) {
	random, resources := rand.New(rand.NewPCG(13, 1)), []string{"secrets", "configmaps", "widgets.example.test"}
	reads := func(reader, writer *Config) bool {
		return !slices.ContainsFunc(resources, func(r string) bool { return !slices.ContainsFunc(reader.readers(r), writer.readers(r)[0].same) })
	}
	for range 300 {
		var present *Config
		history := []*Config{nil}
		for range 4 {
			wish := Wish{Provider: []string{"", "", "aescbc"}[random.IntN(3)], Secret: []string{"", "one", "two"}[random.IntN(3)], Resources: resources[:random.IntN(4)]}
			wanted := present.Granting(wish, derived)
			between := present.Accepting(wanted)
			situation := fmt.Sprint(present, wish)
			require.True(t, reads(present, between) && reads(between, wanted) && reads(wanted, between), situation)
			require.Empty(t, present.Switching(between), situation)
			require.Equal(t, wanted.Keys(), between.Granting(wish, derived).Keys(), "a rerun wants the same: %s", situation)
			require.Equal(t, between.Tree(), between.Accepting(between.Granting(wish, derived)).Tree(), "and does not repeat the first phase: %s", situation)
			require.Same(t, wanted, wanted.Granting(wish, derived), situation)
			for _, earlier := range history {
				require.True(t, reads(wanted, earlier), "backups stay readable: %s", situation)
			}
			present, history = wanted, append(history, wanted)
		}
	}
}

func TestOtherPeoplesFiles(t *testing.T) {
	const key, kms = "{aescbc: {keys: [{name: key, secret: one}]}}", "{kms: {apiVersion: v2, name: vault}}"
	for _, groups := range []string{
		"[{resources: [secrets], providers: [" + key + ", {identity: {}}]}]",
		"[{resources: [events], providers: [{identity: {}}]}, {resources: ['*.*'], providers: [" + key + "]}]",
		"[{resources: [secrets], providers: [" + kms + ", " + key + "]}]",
		"[{resources: [secrets], providers: [" + key + "]}, {resources: [configmaps], providers: [" + kms + "]}]",
	} {
		present := parsed(t, groups)
		assert.Same(t, present, present.Granting(Wish{Secret: "one", Resources: []string{"secrets"}}, derived), groups)
	}
	assert.Equal(t, []string{"secrets"}, (*Config)(nil).Unreadable(parsed(t, "[{resources: [secrets], providers: ["+kms+"]}]")))
	assert.Empty(t, (*Config)(nil).Unreadable(parsed(t, "[{resources: [secrets], providers: [{identity: {}}, "+kms+"]}]")))
	_, err := From(map[string]any{"resources": "a secret"})
	assert.EqualError(t, err, "it is not an EncryptionConfiguration")
}
