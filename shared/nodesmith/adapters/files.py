"""Manifests and catalogues from the file system."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from importlib import resources
from pathlib import Path

from msgspec import structs

from nodesmith.errors import InputError
from nodesmith.manifests.catalog_csv import read_catalog
from nodesmith.manifests.documents import Source, decode_text
from nodesmith.model.catalog import Catalog

MAX_FILE_BYTES = 2**32
_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")

# Spot prices move from hour to hour, and have no list price to ship.
_ASSUMED_SPOT_SHARE = 0.2
_BUILT_IN_CAVEAT = (
    "Using the built-in table of common sizes: East US prices of 2026-06-18, spot assumed at 20%. "
    "`nodesmith catalog fetch` gets your region's."
)


def read_sources(paths: Iterable[str]) -> Iterator[Source]:
    """Each path is a file, a folder or `-`. A folder is read with its subfolders."""
    for path in paths:
        if path == "-" or not Path(path).is_dir():
            yield read_source(path)
            continue
        files = [
            file
            for file in sorted(Path(path).rglob("*"))
            if file.suffix.lower() in _MANIFEST_SUFFIXES and file.is_file()
            if not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        if not files:
            raise InputError(f"{path}: the folder has no .yaml, .yml or .json file")
        yield from (read_source(str(file)) for file in files)


def read_source(path: str) -> Source:
    name = "standard input" if path == "-" else path
    data = bytearray()
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            size = 0 if path == "-" else Path(path).stat().st_size
            while max(size, len(data)) <= MAX_FILE_BYTES and (chunk := file.read(2**24)):
                if not data and bytes(4) in chunk:
                    raise InputError(f"{name}: binary data, and not UTF-8 or UTF-16 text")
                data += chunk
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    if max(size, len(data)) > MAX_FILE_BYTES:
        raise InputError(f"{name}: larger than {MAX_FILE_BYTES // 2**30} GiB; split it")
    return decode_text(name, data)


def write_file(path: Path, data: bytes) -> None:
    """Whole or not at all. `-` is standard output."""
    if str(path) == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
        return
    try:
        if path.exists() and not path.is_file():  # Such as a pipe, which must not be replaced.
            path.write_bytes(data)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name[:100]}.partial")
        try:
            partial.write_bytes(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def built_in_catalog() -> Catalog:
    text = resources.files("nodesmith").joinpath("data/common-sizes.csv").read_text("utf-8")
    sizes = (
        structs.replace(
            size,
            zones=("1", "2", "3"),
            spot_usd_per_hour=round(size.usd_per_hour * _ASSUMED_SPOT_SHARE, 6),
        )
        for size in read_catalog(Source("built-in table", text)).sizes
    )
    return Catalog("", tuple(sizes), caveat=_BUILT_IN_CAVEAT)
