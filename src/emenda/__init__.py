"""Emenda corrects molecular simulation with outside evidence.

Lengths are in Å, times in ps, energies in kJ/mol and temperatures in K, unless a name says otherwise.
"""

import gc
from importlib import import_module
from typing import Any

from emenda.caches import provide_for_caches
from emenda.errors import ConvergenceError, EmendaError, InputError, SimulationError, Stopped

__version__ = "0.2.0.dev0"

provide_for_caches()

# Imported on first use: the engines behind these names take seconds to load.
_HOME = {
    "refine": "emenda.workflows.refine.run",
    "reselect": "emenda.workflows.refine.run",
    "Refinement": "emenda.workflows.refine.results",
    "validate": "emenda.workflows.validate.run",
    "compare": "emenda.workflows.compare",
    "score": "emenda.workflows.scoring",
    "train": "emenda.workflows.scoring",
    "build_restraint": "emenda.workflows.refine.restraints",
    "simulate": "emenda.workflows.simulate.run",
    "batch": "emenda.workflows.batch.run",
    "augment": "emenda.workflows.augment.run",
    "Augmentation": "emenda.workflows.augment",
    "reweight": "emenda.workflows.reweight.run",
    "ReweightedEnsemble": "emenda.workflows.reweight.run",
    "load_model": "emenda.markov.storage",
    "save_model": "emenda.markov.storage",
    "fit_amm": "emenda.markov.amm",
    "read_data": "emenda.data",
    "ForwardModel": "emenda.observables.forward",
    "fit_weights": "emenda.reweighting.weights",
    "read_structure": "emenda.structure.reading",
    "to_structure": "emenda.trajectories.topology",
    "add_hydrogens": "emenda.structure.hydrogens.adding",
    "pdb_text": "emenda.structure.writing",
}

__all__ = ["ConvergenceError", "EmendaError", "InputError", "SimulationError", "Stopped", *_HOME]


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'emenda' has no attribute {name!r}")
    # Imports make many objects that last. Searching them for garbage meanwhile would add a second.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return getattr(import_module(_HOME[name]), name)
    finally:
        if was_collecting:
            gc.enable()


def __dir__() -> list[str]:
    return __all__
