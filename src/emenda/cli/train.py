"""`emenda train`."""

from pathlib import Path


def command(structures: list[Path], /, *, out: Path) -> None:
    """Derive a statistical potential from experimental structures. It takes a thousand or more to make a good one.

    Parameters
    ----------
    structures
        Files, folders or archives.
    out
        The .npz file to write, for --potential.
    """
    from emenda.workflows.scoring import train

    print(f"Wrote {out}, from {train(structures, out):,} structures.")
