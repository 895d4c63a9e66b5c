"""Fetches a file once on the controller, for hosts that cannot or should not each do so."""

from __future__ import annotations

import fcntl
import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from ansible.module_utils.urls import open_url

SUMS_LIMIT = 16 << 10


def fetch(request: Mapping[str, Any]) -> tuple[Path, str]:
    """Returns the file in download_cache_dir, and its checksum. What is there counts only if it has that."""
    path = Path(request["CacheDir"], request["Name"]).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    expected = (request["Checksum"] or published_checksum(request)).rpartition(":")[2].strip().lower()
    algorithm = "sha512" if len(expected) == 2 * hashlib.sha512().digest_size else "sha256"
    # Each host has a process of its own.
    with path.with_name(f".{path.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.is_file() or digest(path, algorithm) != expected:
            partial = path.with_name(f".{path.name}.partial")
            partial.unlink(missing_ok=True)
            with get(request, "URL") as source, partial.open("xb") as target:
                shutil.copyfileobj(source, target)
            if digest(partial, algorithm) != expected:
                partial.unlink()
                raise ValueError("it does not have its checksum")
            partial.replace(path)
        return path, expected


def get(request: Mapping[str, Any], key: str) -> IO[bytes]:
    address = urlsplit(request[key])
    response: IO[bytes] = open_url(  # type: ignore[no-untyped-call]
        address._replace(netloc=address.netloc.rpartition("@")[2]).geturl(),
        url_username=unquote(address.username or ""),
        url_password=unquote(address.password or ""),
        force_basic_auth=bool(address.username),
        unredirected_headers=["Authorization"],
        validate_certs=request["ValidateCerts"],
        timeout=60,
    )
    return response


def published_checksum(request: Mapping[str, Any]) -> str:
    with get(request, "SumsURL") as source:
        lines = [line.split() for line in source.read(SUMS_LIMIT).decode().splitlines() if line.strip()]
    name = urlsplit(request["URL"]).path.rpartition("/")[2]
    return next((words[0] for words in lines if len(lines) == 1 or words[-1].lstrip("*") == name), "")


def digest(path: Path, algorithm: str) -> str:
    total = hashlib.new(algorithm)
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total.update(block)
    return total.hexdigest()
