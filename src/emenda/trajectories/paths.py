"""The files that names and patterns stand for, and their order."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from emenda.errors import InputError
from emenda.home import with_home

Paths = str | os.PathLike | Iterable[str | os.PathLike]


def listed(paths: Paths) -> list[str]:
    """One path or several as a list of text, with `~` written out."""
    return [with_home(os.fspath(each)) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def expand(patterns: Paths, files_of: Callable[[Path], list[Path]] = lambda path: [path]) -> list[Path]:
    """Each pattern's matches come in `numeric_order`. `files_of` gives the files that a folder stands for."""
    paths: list[Path] = []
    for pattern in listed(patterns):
        matches = [pattern] if Path(pattern).exists() else glob.glob(pattern)  # noqa: PTH207
        files = [file for each in numeric_order(map(Path, matches)) for file in files_of(each)]
        if not matches:
            raise InputError(f"{pattern}: no such file.")
        if not files or not all(file.is_file() for file in files):
            raise InputError(f"{pattern} is or holds a folder. Name the files in it.")
        paths += files
    return paths


def numeric_order(paths: Iterable[Path]) -> list[Path]:
    """Sorted by name, with the numbers in names compared as numbers.

    >>> [path.name for path in numeric_order(map(Path, ["run10.xtc", "run2.xtc", "a.xtc"]))]
    ['a.xtc', 'run2.xtc', 'run10.xtc']
    """
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda found: found[0].zfill(30), str(path)), path))


def is_shell_order(paths: Sequence[Path]) -> bool:
    """Whether run10 comes before run2, as when a shell has sorted them. Locales differ in how they sort the rest."""
    plain = [re.sub(r"[\W_]", "", str(path)).lower() for path in paths]
    is_sorted = list(paths) == sorted(paths, key=str) or plain == sorted(plain)
    shapes = {re.sub(r"\d+", "0", str(path)) for path in paths}
    return is_sorted and len(shapes) < len(paths) and list(paths) != numeric_order(paths)


def refuse_duplicates(paths: Sequence[Path]) -> None:
    seen: dict[Path, Path] = {}
    for path in paths:
        if (place := path.resolve()) in seen:
            also = "" if seen[place] == path else f", once as {seen[place]}"
            raise InputError(f"{path} is given twice{also}, and would count twice. Give it once.")
        seen[place] = path
