package inventory

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/pkg/config"
)

func TestListTagsShowsThoseThatThePlannerApplies(t *testing.T) {
	text, err := os.ReadFile("../../../playbooks/parts/outline.yml")
	require.NoError(t, err)
	var plays []struct{ Tasks []struct{ Tags []string } }
	require.NoError(t, config.Unmarshal(text, &plays))
	var listed []string
	for _, task := range plays[0].Tasks {
		listed = append(listed, task.Tags...)
	}
	applied := []string{"always", LabelsTag, TaintsTag, drainTag}
	for _, tags := range tagsOf {
		applied = append(applied, tags...)
	}
	set := func(tags []string) []string { return slices.Compact(slices.Sorted(slices.Values(tags))) }
	assert.Equal(t, set(applied), set(listed))
}
