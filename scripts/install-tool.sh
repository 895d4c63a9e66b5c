#!/bin/sh
# Usage: install-tool.sh DIRECTORY PACKAGE=VERSION...
# Installs conda-forge packages into a directory of their own, unless exactly these are there already.
set -eu
directory=$1
shift
stamp=$directory/.packages

installed() { [ "$(cat "$stamp" 2>/dev/null)" = "$*" ]; }
installed "$@" && exit

if ! command -v micromamba >/dev/null; then
  echo "micromamba is not on PATH, and is needed to install $* from conda-forge. Install it and try again." >&2
  exit 1
fi

# Checkouts share the tools.
mkdir -p "$(dirname "$directory")"
exec 9>"$directory.lock"
flock 9
installed "$@" && exit

echo "Installing $*" >&2
rm -rf "$directory"
micromamba create --quiet --yes --prefix "$directory" --override-channels --channel conda-forge "$@"
echo "$*" >"$stamp"
