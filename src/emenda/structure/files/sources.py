"""The files in folders and archives. Archives are read in memory: nothing is unpacked to disk."""

import gzip
import hashlib
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath
from typing import IO

from emenda.errors import InputError
from emenda.home import as_path
from emenda.runs.folder import job_of

MAX_FILE_BYTES = 512 * 2**20
MAX_ARCHIVE_BYTES = 8 * 2**30
MAX_FILES = 50_000

_PIECE = 2**16
_GZIP_MAGIC = b"\x1f\x8b"

AnyPath = str | os.PathLike[str]
File = tuple[str, bytes | InputError]
"""A name, with the content or the reason why it cannot be read."""

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, RuntimeError)


class _TooLarge(InputError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} holds more than {MAX_FILE_BYTES // 2**20} MiB. Split it into smaller files.")


def as_paths(paths: AnyPath | Iterable[AnyPath]) -> list[Path]:
    return [as_path(paths)] if isinstance(paths, str | os.PathLike) else [as_path(path) for path in paths]


def read_file(path: Path) -> bytes:
    """A file's content, after gzip if need be."""
    try:
        with path.open("rb") as stream:
            return _content(stream, str(path))
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'unreadable').lower()}. Give the path of a file.") from None


def walk(paths: Iterable[Path]) -> Iterator[File]:
    """Every visible file in `paths`."""
    for path in paths:
        for file in files_in(path):
            if _is_archive(file):
                yield from _archive(file)
                continue
            try:
                yield str(file), read_file(file)
            except InputError as error:
                yield str(file), error


class Digest:
    """A hash of what files hold, whatever their names, order or packing."""

    def __init__(self) -> None:
        self._hashes: list[bytes] = []

    def noting(self, files: Iterable[File]) -> Iterator[File]:
        """The same files, each added to the hash as it goes by."""
        for name, content in files:
            if isinstance(content, bytes):
                self._hashes.append(hashlib.sha256(content).digest())
            yield name, content

    def hex(self) -> str:
        return hashlib.sha256(b"".join(sorted(self._hashes))).hexdigest()


def digest(paths: Iterable[Path]) -> str:
    """The `Digest` of the files in `paths`."""
    whole = Digest()
    for _ in whole.noting(walk(paths)):
        pass
    return whole.hex()


def _is_simulation(folder: Path) -> bool:
    """Its topology is no model, and it may lie among the models that it was started from."""
    return job_of(folder) == "simulate"


def files_in(path: Path, skip: Callable[[Path], bool] = _is_simulation) -> list[Path]:
    """A file itself, or the visible files of a folder and of those inside it that are not to be skipped."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    if not path.is_dir():
        return [path]
    files: list[Path] = []
    for parent, folders, names in os.walk(path):
        base = Path(parent)
        folders[:] = [name for name in sorted(folders) if _visible(name) and not skip(base / name)]
        files += [base / name for name in sorted(names) if _visible(name)]
        _check_size(path, len(files), 0)
    return [file for file in files if file.is_file()]


def is_collection(path: Path) -> bool:
    """Whether it is a folder or an archive."""
    return path.is_dir() or _is_archive(path)


def _is_archive(path: Path) -> bool:
    # Trying each kind of archive takes longer than reading a model.
    if path.name.removesuffix(".gz").endswith((".pdb", ".cif", ".ent")):
        return False
    try:  # one that is cut short is known only by its name
        return path.suffix in (".zip", ".tar", ".tgz") or zipfile.is_zipfile(path) or tarfile.is_tarfile(path)
    except _DAMAGE:
        return False


def _archive(path: Path) -> Iterator[File]:
    total = 0
    try:
        for member, size, stream in _members(path):
            name = f"{path}/{member}"
            if size > MAX_FILE_BYTES:
                raise _TooLarge(name)
            if all(map(_visible, PurePath(member).parts)):
                try:
                    content: bytes | InputError = _content(io.BytesIO(stream.read()), name)
                except _TooLarge:
                    raise
                except InputError as error:
                    content = error
                # A member may be compressed in its turn.
                size = max(size, len(content)) if isinstance(content, bytes) else size
                yield name, content
            _check_size(path, 0, total := total + size)
    except _DAMAGE as error:
        raise InputError(f"{path} is a damaged or locked archive ({error}). Pack or download it again.") from None


def _members(path: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if path.suffix == ".zip" or zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            _check_size(path, len(zipped.filelist), sum(entry.file_size for entry in zipped.filelist))
            yield from ((e.filename, e.file_size, zipped.open(e)) for e in zipped.filelist if not e.is_dir())
    else:
        with tarfile.open(path) as tar:
            for count, entry in enumerate(tar, 1):
                _check_size(path, count, entry.offset_data + entry.size)
                if entry.isfile() and (stream := tar.extractfile(entry)):
                    yield entry.name, entry.size, stream


def _content(stream: IO[bytes], name: str) -> bytes:
    compressed = stream.read(2) == _GZIP_MAGIC
    stream.seek(0)
    source = gzip.open(stream) if compressed else stream  # noqa: SIM115
    pieces: list[bytes] = []
    try:
        while piece := source.read(_PIECE):
            pieces.append(piece)
            if len(pieces) * _PIECE > MAX_FILE_BYTES:
                raise _TooLarge(name)
    except _DAMAGE as error:
        raise InputError(f"{name} is a damaged gzip file ({error}). Compress or download it again.") from None
    return b"".join(pieces)


def _visible(name: str) -> bool:
    return name == ".." or not name.startswith((".", "__MACOSX"))


def _check_size(path: Path, files: int, unpacked: int) -> None:
    if files > MAX_FILES or unpacked > MAX_ARCHIVE_BYTES:
        limits = f"{MAX_FILES:,} files or {MAX_ARCHIVE_BYTES // 2**30} GiB"
        raise InputError(f"{path} holds more than {limits}. Keep only the models that you need.")
