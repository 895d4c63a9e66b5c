"""Finds or builds the program that holds every module.

As a script, it brings dist/ up to date for the architectures given as arguments.
"""

from __future__ import annotations

import fcntl
import gzip
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

ARCHITECTURES = ("amd64", "arm64")
COLLECTION = Path(__file__).resolve().parents[2]
DIST = COLLECTION / "dist"


class BuildError(Exception):
    """The program could not be built. The message is for the user."""


@dataclass(frozen=True)
class Binary:
    """A gzipped build. The checksum and size are those of the unpacked program."""

    archive: Path
    sha256: str
    size: int
    sources: str


class Binaries:
    """The builds that came with the collection, and those made on this controller when none did."""

    def __init__(self, build_root: Path) -> None:
        self._build_root = build_root

    @cached_property
    def _build_dir(self) -> Path:
        return self._build_root / _sources_digest()

    def find(self, arch: str) -> Binary | None:
        # Naming the build directory reads every source, which each task for each host would pay for.
        return _load(DIST, arch) or (_load(self._build_dir, arch) if self._build_root.is_dir() else None)

    def find_or_build(self, arch: str, announce: Callable[[str], None]) -> Binary:
        if found := self.find(arch):
            return found
        # Every host has its own process; one builds and the others wait for it.
        with _locked(self._build_dir):
            return self.find(arch) or _build(self._build_dir, arch, announce)


def _sources_digest() -> str:
    digest = hashlib.sha256()
    files = [COLLECTION / "go.mod", COLLECTION / "go.sum"]
    for top in ("modules", "internal", "pkg"):
        for directory, subdirectories, names in os.walk(COLLECTION / top):
            subdirectories[:] = [name for name in subdirectories if name not in ("testdata", "kubetest")]
            files += [Path(directory, name) for name in names if not name.endswith("_test.go") and name[0] != "."]
    for file in sorted(files):
        content = file.read_bytes()
        digest.update(f"{file.relative_to(COLLECTION)}\0{len(content)}\0".encode() + content)
    return digest.hexdigest()


def _files(directory: Path, arch: str) -> tuple[Path, Path]:
    return directory / f"linux-{arch}.gz", directory / f"linux-{arch}.json"


def _load(directory: Path, arch: str) -> Binary | None:
    archive, manifest = _files(directory, arch)
    try:
        return Binary(archive, **json.loads(manifest.read_bytes())) if archive.exists() else None
    except FileNotFoundError:
        return None
    except (ValueError, TypeError) as error:
        raise BuildError(f"{manifest} is damaged ({error}). Delete it, or install the collection again.") from error


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _build(directory: Path, arch: str, announce: Callable[[str], None]) -> Binary:
    go = shutil.which("go")
    if go is None:
        raise BuildError(
            f"This copy of kuberefit.kubeadm has no modules built for {arch}, and Go is not on the controller's PATH. "
            "Install the collection from its release tarball, or install Go 1.26 or later."
        )
    announce(f"Building the kuberefit.kubeadm modules for {arch}. The first build takes a few minutes.")
    sources = _sources_digest()
    # The user's own Go settings must not make a program that some hosts cannot run.
    settings = {
        "GOOS": "linux",
        "GOARCH": arch,
        "GOAMD64": "v1",
        "GOARM64": "v8.0",
        "CGO_ENABLED": "0",
        "GOWORK": "off",
        "GOFLAGS": "-trimpath -buildvcs=false -mod=readonly",
    }
    with tempfile.TemporaryDirectory(prefix=".build-", dir=directory) as scratch:
        program = Path(scratch, "kuberefit").absolute()
        # gRPC's tracing brings in templates, whose reflection keeps the linker from dropping any method.
        command = [go, "build", "-tags=grpcnotrace", "-ldflags=-s -w -buildid=", "-o", str(program), "./modules"]
        done = subprocess.run(command, cwd=COLLECTION, env=os.environ | settings, capture_output=True, text=True)
        if done.returncode != 0:
            raise BuildError(f"Building the modules in {COLLECTION} failed:\n{done.stderr.strip()}")
        content = program.read_bytes()
        sha256 = hashlib.sha256(content).hexdigest()
        new_archive, new_manifest = _files(Path(scratch), arch)
        new_archive.write_bytes(gzip.compress(content, compresslevel=6, mtime=0))
        new_manifest.write_text(json.dumps({"sha256": sha256, "size": len(content), "sources": sources}) + "\n")
        # The manifest goes last, since readers take no lock.
        archive, manifest = _files(directory, arch)
        new_archive.replace(archive)
        new_manifest.replace(manifest)
    return Binary(archive, sha256, len(content), sources)


def _update_dist(wanted: list[str]) -> None:
    if unknown := set(wanted) - set(ARCHITECTURES):
        raise BuildError(f"Cannot build for {', '.join(sorted(unknown))}; the choices are {', '.join(ARCHITECTURES)}.")
    with _locked(DIST):
        sources = _sources_digest()
        for arch in ARCHITECTURES:
            built = _load(DIST, arch)
            if built and built.sources == sources:
                continue
            if arch in wanted:
                _build(DIST, arch, lambda notice: print(notice, file=sys.stderr))
            else:
                # Left in place, it would run old code on hosts of that architecture.
                for file in _files(DIST, arch):
                    file.unlink(missing_ok=True)


if __name__ == "__main__":
    try:
        _update_dist(sys.argv[1:])
    except BuildError as failure:
        sys.exit(str(failure))
