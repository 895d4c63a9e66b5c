package staticpod

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFatalLines(t *testing.T) {
	const prefix = "2026-01-01T00:00:00Z stderr F "
	stack := strings.Repeat(prefix+"frame\n", 2*logLines)
	assert.Equal(t, "panic: bad entry\nstarting", fatalLines(prefix+"starting\n"+prefix+"panic: bad entry\n"+stack))
	assert.Equal(t, "Error: bad flag"+strings.Repeat("\nframe", logLines-1), fatalLines(stack+prefix+"Error: bad flag\n"))
	assert.Empty(t, fatalLines(""))
}
