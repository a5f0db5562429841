"""From flags to guides."""

from emenda.arrays import Flags
from emenda.cryoem.docking import Docking
from emenda.cryoem.halves import Halves
from emenda.cryoem.maps import DensityMap
from emenda.errors import InputError
from emenda.guides.docking import DockedMapGuide
from emenda.guides.guide import Guide
from emenda.structure.model import Structure
from emenda.workflows.refine.settings import SelectionSettings


def guides_for(
    structure: Structure,
    map_file: str,
    density: DensityMap | None,
    settings: SelectionSettings,
    docking: Docking | None = None,
    fixed: Flags | None = None,
    halves: Halves | None = None,
) -> tuple[Guide, ...]:
    """In the order in which they move a model."""
    guides: list[Guide] = [DockedMapGuide.of(map_file, density, structure, docking, fixed, halves)] if density else []
    if settings.data:
        guides.append(_data_guide(structure, settings, density.resolution if density else None, fixed))
    elif settings.validate_on:
        raise InputError("--validate needs --data. To score a structure as it is, use `emenda validate`.")
    return tuple(guides)


def _data_guide(
    structure: Structure, settings: SelectionSettings, resolution: float | None, fixed: Flags | None
) -> Guide:
    # Most runs need none of the code for data, which is slow to import.
    from emenda.data import read_datasets
    from emenda.guides.data import DataGuide, Role
    from emenda.observables.forward import ForwardModel

    def forward_model(files: tuple[str, ...]) -> ForwardModel:
        return ForwardModel(read_datasets(files, settings), structure, settings, is_ensemble=False)

    models: dict[Role, ForwardModel] = {"fit": forward_model(settings.data)}
    if settings.validate_on:
        models["validate"] = forward_model(settings.validate_on)
    return DataGuide(models, resolution, fixed)
