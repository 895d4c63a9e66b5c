package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/visit/window"
)

func TestTheWindowFollowsSerial(t *testing.T) {
	for want, settings := range map[window.Share]Settings{
		"20%": {}, "3": {Serial: []window.Share{"3"}}, "50%": {Serial: []window.Share{"1", "50%"}}, "100%": {Serial: []window.Share{"0"}},
		"7": {Serial: []window.Share{"3"}, Window: "7"},
	} {
		rules, err := settings.WindowRules(nil, "")
		require.NoError(t, err)
		assert.Equal(t, want, rules.Size)
	}
}

func TestAHostHasTheLimitsOfItsOwnGroups(t *testing.T) {
	settings := Settings{WindowPerGroup: map[string]window.Share{"storage": "1", "gpu": "2"}}
	rules, err := settings.WindowRules([]string{"kube_node", "gpu"}, "")
	require.NoError(t, err)
	assert.Equal(t, map[string]window.Share{"gpu": "2"}, rules.PerGroup)

	settings.WindowPerGroup["storage"], settings.FailureTolerance = "0", "some"
	_, err = settings.WindowRules(nil, "")
	assert.ErrorContains(t, err, "refit_window_per_group.storage must be more than zero")
	assert.ErrorContains(t, err, `refit_failure_tolerance must be a count or a percentage, such as 3 or 20%, not "some"`)
}
