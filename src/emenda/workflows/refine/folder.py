"""What a run's folder keeps of its inputs, so that later stages and the report need nothing else."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from emenda.consensus.beads import beads_of
from emenda.consensus.confidence import WeightedMembers
from emenda.cryoem.maps import DensityMap
from emenda.results.refinement import Results
from emenda.runs.atomic import read_arrays, write_arrays
from emenda.structure.files.storing import load_structure, save_structure
from emenda.structure.model import Structure

SETUP = "setup.json"
_GIVEN, _REFERENCE, _MAP = "start.npz", "reference.npz", "map.npz"
_MEMBERS = "witnesses.npz"  # the name that stored runs have for it


@dataclass(frozen=True, eq=False)
class Setup:
    folder: Path
    results: Results
    """As far as they are known before there are models."""
    given: Structure
    """The start, completed but not moved, unless into a map."""
    reference: Structure
    """That of the restraint."""
    density: DensityMap | None
    members: WeightedMembers

    @classmethod
    def load(cls, folder: Path) -> Self:
        results, members = Results.read(folder / SETUP), read_arrays(folder / _MEMBERS)
        density = DensityMap(**read_arrays(folder / _MAP)) if results.input_sha256["map"] else None
        given, reference = load_structure(folder / _GIVEN), load_structure(folder / _REFERENCE)
        return cls(folder, results, given, reference, density, _stored_members(members, given))

    def save(self) -> None:
        save_structure(self.given, self.folder / _GIVEN)
        save_structure(self.reference, self.folder / _REFERENCE)
        write_arrays(self.folder / _MEMBERS, **asdict(self.members))
        if self.density is not None:
            write_arrays(self.folder / _MAP, **vars(self.density))
        self.results.write(self.folder / SETUP)


def _stored_members(arrays: dict[str, Any], start: Structure) -> WeightedMembers:
    if "novelty" in arrays:
        return WeightedMembers(**arrays)
    # Format 1 kept only Cα atoms, and one weight for each member.
    count, beads = len(arrays["traces"]), len(beads_of(start))
    traces = np.full((count, beads, 3), np.nan, np.float32)
    traces[:, : len(start.ca)] = arrays["traces"]
    weights = arrays["weights"][:, None] * ~np.isnan(traces[..., 0])
    novelty = arrays["weights"] / arrays["weights"].max(initial=1e-9)
    weights /= np.maximum(weights.sum(axis=0), 1e-9)
    return WeightedMembers(traces, weights, novelty, np.full((count, beads), np.nan), np.zeros(count, bool))
