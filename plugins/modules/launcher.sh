#!/bin/sh
# Runs the collection's binary from this host's cache. The dispatch action plugin sets:
#   KUBEREFIT_MODULE     the module to run; when empty, the cache is filled and nothing runs
#   KUBEREFIT_BINARIES   the builds that the controller has, each as ARCH:SHA256:BYTES
#   KUBEREFIT_CACHE_DIR  where the cache is; empty for the default
#   KUBEREFIT_UPLOAD     the gzipped binary, after this script has asked for it
#   KUBEREFIT_CHECK      not empty in check mode

fail() {
  message=$(printf '%s' "$*" | tr '[:cntrl:]' ' ' | sed 's/[\\"]/\\&/g')
  printf '{"failed": true, "changed": false, "msg": "%s"}\n' "$message"
  exit 1
}

# Ansible puts the options in place of the marker as one line of JSON, which cannot end the quoted here-document.
run() {
  if [ -z "$module" ]; then
    echo '{"changed": false}'
    exit 0
  fi
  exec "$1" - "$module" <<'END_OF_OPTIONS'
<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>
END_OF_OPTIONS
}

select_build() {
  platform=$(uname -sm)
  case $platform in
    'Linux x86_64') arch=amd64 ;;
    'Linux aarch64' | 'Linux arm64') arch=arm64 ;;
    *) fail "The modules run on Linux, on amd64 or arm64; this host is $platform." ;;
  esac
  sha256='' bytes=''
  for build in $builds; do
    case $build in "$arch":*)
      build=${build#*:}
      sha256=${build%:*} bytes=${build#*:}
      ;;
    esac
  done
}

locate_cache() {
  user=$(id -u)
  if [ -n "$cache" ]; then
    :
  elif [ "$user" = 0 ]; then
    cache=/var/lib/kuberefit/modules
  else
    cache=${HOME:-}/.cache/kuberefit/modules
  fi
  case $cache in /*) ;; *) fail "refit_module_cache_dir must be an absolute path, not $cache." ;; esac
  cache=$cache/$user
}

# Whoever can replace a file in the cache, or a directory above it, can run code as this user.
verify_cache() {
  advice='Correct that, or set refit_module_cache_dir.'
  [ ! -L "$cache" ] || fail "The module cache $cache is a symbolic link. $advice"
  path=$(cd -P "$cache" 2>/dev/null && pwd) || fail "The module cache $cache is not a directory that user $user can enter. $advice"
  cache=$path
  set --
  while [ -n "$path" ]; do
    set -- "$@" "$path"
    path=${path%/*}
  done
  own_group=$(id -g)
  listing=$(stat -c '%u %g %A %n' "$@") || fail "Cannot inspect the module cache $cache."
  while read -r owner group mode path; do
    if [ "$owner" != "$user" ] && { [ "$owner" != 0 ] || [ "$path" = "$cache" ]; }; then
      fail "The module cache is not safe: $path belongs to user $owner. $advice"
    fi
    # Above the cache, a sticky directory such as /tmp and the user's own group are fine.
    if [ "$path" != "$cache" ]; then
      case $mode:$group in ?????????[tT]:* | ????????-?:"$own_group") continue ;; esac
    fi
    case $mode in ?????w* | ????????w*) fail "The module cache is not safe: other users can write to $path. $advice" ;; esac
  done <<END_OF_LISTING
$listing
END_OF_LISTING
}

# Writes the upload to $1/binary, and returns false if programs cannot be run from there.
unpack() {
  for program in gzip sha256sum; do
    command -v "$program" >/dev/null || fail "The host needs $program to install the modules."
  done
  problem=$(gzip -dc "$upload" 2>&1 >"$1/binary") || fail "Cannot unpack the modules into $1: $problem"
  [ "$(sha256sum <"$1/binary")" = "$sha256  -" ] || fail "The uploaded modules do not have the SHA-256 $sha256. Install the collection again."
  chmod 700 "$1/binary" && [ -x "$1/binary" ]
}

run_without_caching() {
  for parent in "${upload%/*}" "${TMPDIR:-/tmp}" /var/tmp /run; do
    scratch=$(mktemp -d "$parent/kuberefit.XXXXXX" 2>/dev/null) || continue
    if unpack "$scratch"; then
      (run "$scratch/binary")
      exit
    fi
    rm -rf "$scratch"
  done
  fail "Check mode needs a temporary directory that is writable and not mounted noexec. Set TMPDIR in the task's environment."
}

fill_cache() {
  # Parents made here stay open to other users' caches.
  problem=$({ (umask 022 && mkdir -p "${cache%/*}") && (umask 077 && mkdir -p "$cache"); } 2>&1) ||
    fail "Cannot create the module cache: $problem. Set refit_module_cache_dir."
  verify_cache
  scratch=$(mktemp -d "$cache/.new.XXXXXX") || fail "Cannot write to the module cache $cache."
  unpack "$scratch" || fail "The module cache $cache is on $(stat -c %m "$cache"), which is mounted noexec. Set refit_module_cache_dir."
  sync "$scratch/binary" 2>/dev/null
  mv -f "$scratch/binary" "$cache/$sha256" || fail "Cannot write to the module cache $cache."
  rmdir "$scratch"
  # A few older builds stay, for other controllers and for async tasks about to start.
  # shellcheck disable=SC2012 # The names are hexadecimal.
  ls -t "$cache" | sed -n '4,$ { /^[0-9a-f]\{64\}$/p; }' | while read -r old; do
    [ "$old" = "$sha256" ] || rm -f "$cache/$old"
  done
}

main() {
  module=${KUBEREFIT_MODULE:-} builds=${KUBEREFIT_BINARIES:-} cache=${KUBEREFIT_CACHE_DIR:-}
  upload=${KUBEREFIT_UPLOAD:-} check=${KUBEREFIT_CHECK:-} scratch=''
  [ -n "${KUBEREFIT_MODULE+set}" ] || fail 'The launcher is internal to kuberefit.kubeadm: call one of the other modules.'
  unset KUBEREFIT_MODULE KUBEREFIT_BINARIES KUBEREFIT_CACHE_DIR KUBEREFIT_UPLOAD KUBEREFIT_CHECK
  trap '[ -z "$scratch" ] || rm -rf "$scratch"' EXIT
  trap 'exit 1' HUP INT TERM

  select_build
  locate_cache
  if [ -e "$cache" ] || [ -L "$cache" ]; then
    verify_cache
    # The size catches a truncated file. Hashing on every task would triple the cost of a task.
    if [ -n "$sha256" ] && [ -x "$cache/$sha256" ] && [ "$(stat -c %s "$cache/$sha256")" = "$bytes" ]; then
      run "$cache/$sha256"
    fi
  fi
  if [ -z "$upload" ]; then
    printf '{"kuberefit_needs": "%s"}\n' "$arch"
    exit 0
  fi
  [ -z "$check" ] || run_without_caching
  fill_cache
  run "$cache/$sha256"
}

# With pipelining this script is the shell's standard input, so nothing runs until all of it has been read.
main </dev/null
