package command

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestArgumentsStayText(t *testing.T) {
	output, err := Run(t.Context(), "printf", "%s|", "$HOME *", "a;b")
	require.NoError(t, err)
	assert.Equal(t, "$HOME *|a;b|", output)
}

func TestAFailureQuotesTheOutput(t *testing.T) {
	for script, ending := range map[string]string{
		"echo out; echo err >&2; exit 3": ": err",
		"echo out; exit 3":               ": out",
		"exit 3":                         "",
		"seq 20 >&2; exit 3":             ": 20\n9\n10\n11\n12\n13\n14\n15\n16\n17\n18\n19",
	} {
		output, err := Command{Path: "/bin/sh", Args: []string{"-c", script}}.Run(t.Context())
		assert.EqualError(t, err, "sh -c "+script+": exit status 3"+ending)
		assert.Equal(t, 3, output.Code)
	}
}

func TestSecretsAreMaskedBeforeTheOutputIsCut(t *testing.T) {
	key := regexp.MustCompile(`(?s)BEGIN.*END`)
	_, err := Command{
		Path: "/bin/sh", Args: []string{"-c", "echo BEGIN; seq 20; echo END; exit 1"},
		Mask: func(text string) string { return key.ReplaceAllString(text, "***") },
	}.Run(t.Context())
	assert.EqualError(t, err, "sh -c echo ***; exit 1: exit status 1: ***")
}

func TestACancelledRunGivesTheCause(t *testing.T) {
	cause := errors.New("it took too long")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	output, err := Command{Path: "true"}.Run(ctx)
	assert.ErrorIs(t, err, cause)
	assert.Equal(t, -1, output.Code)
}

func TestFindTakesTheFirstExecutableInAnAbsoluteDirectory(t *testing.T) {
	with := func(mode os.FileMode) string {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "some-tool"), nil, mode))
		return dir
	}
	given, onPath, notExecutable := with(0o700), with(0o700), with(0o600)
	t.Setenv("PATH", onPath)
	assert.Equal(t, given+"/some-tool", Find("some-tool", given))
	assert.Equal(t, onPath+"/some-tool", Find("some-tool", "", notExecutable))

	t.Chdir(filepath.Dir(given))
	t.Setenv("PATH", filepath.Base(given))
	assert.Empty(t, Find("some-tool"))
	assert.NotEmpty(t, Find("sh"), "the usual directories count without PATH")
}
