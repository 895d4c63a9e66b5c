package history

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kuberefit/kuberefit/internal/cluster"
	"github.com/kuberefit/kuberefit/internal/kubetest"
)

func TestTheListIsBoundedAndKnowsOfDeadRuns(t *testing.T) {
	client, ctx := kubetest.Start(t).Client, t.Context()
	for i := range Kept + 2 {
		require.NoError(t, Record(ctx, client, Run{ID: fmt.Sprint(i), Outcome: Running}))
	}
	all, err := Read(ctx, client)
	require.NoError(t, err)
	require.Len(t, all, Kept)
	assert.Equal(t, Run{ID: "2", Change: "2", Outcome: Interrupted}, all[0])
	assert.Equal(t, Running, all.Last().Outcome)
	assert.Len(t, all.With(Run{ID: all.Last().ID, Outcome: Done}), Kept)

	require.NoError(t, cluster.WriteKey(ctx, client, configMap, key, `{"version": 2}`))
	assert.ErrorContains(t, Record(ctx, client, Run{}), "from a newer kuberefit")
}
