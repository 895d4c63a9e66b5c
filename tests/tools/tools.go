// Package tools holds the pinned module files of programs that the lab builds with Go.
// They are not named go.mod because files of another module cannot be embedded.
package tools

import "embed"

// Modules has a NAME-VERSION.mod and a NAME-VERSION.sum for each program.
//
//go:embed *.mod *.sum
var Modules embed.FS
