// Package tools holds the pinned module files of programs that the lab builds with Go.
// They are not named go.mod because files of another module cannot be embedded.
package tools

import "embed"

// Modules has a NAME-VERSION.mod and a NAME-VERSION.sum for each program.
//
//go:embed *.mod *.sum
var Modules embed.FS

// StandIns has the source of the programs whose originals cannot be had. Their module files are standins.mod and standins.sum.
//
//go:embed standins standins.mod standins.sum
var StandIns embed.FS
