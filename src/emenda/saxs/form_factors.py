"""How a heavy atom with its hydrogens scatters, in vacuum and as the water that it displaces."""

from collections.abc import Sequence

import gemmi
import numpy as np

from emenda.arrays import Floats

WATER_DENSITY = 0.334
"""In electrons per Å³."""
_VOLUMES = {"H": 5.15, "C": 16.44, "N": 2.49, "O": 9.13, "S": 19.86, "P": 5.73, "Se": 28.73, "Mg": 17.16, "Ca": 31.89}
_VOLUMES |= {"Mn": 9.20, "Fe": 7.99, "Cu": 8.78, "Zn": 9.85}
"""In Å³ (Fraser et al. 1978; Svergun et al. 1995)."""
_OTHER_VOLUME = 20.0
_MEAN_VOLUME = 17.8  # of a group in a protein
_TO_HYDROGEN = 1.05  # Å

Group = tuple[str, int]
"""An element, and the number of hydrogens on it."""


def in_vacuum(groups: Sequence[Group], q: Floats) -> Floats:
    """(groups, q) in electrons, for q in 1/Å."""

    def of(symbol: str) -> Floats:
        coefficients = gemmi.Element(symbol).it92
        return np.array([coefficients.calculate_sf((each / (4 * np.pi)) ** 2) for each in q])

    on_shell = np.sinc(_TO_HYDROGEN * q / np.pi)
    return np.array([of(element) + hydrogens * of("H") * on_shell for element, hydrogens in groups])


def displaced(groups: Sequence[Group], q: Floats) -> Floats:
    """(groups, q) Each is a Gaussian sphere of water."""
    volumes = np.array([[_VOLUMES.get(element, _OTHER_VOLUME) + count * _VOLUMES["H"]] for element, count in groups])
    return WATER_DENSITY * volumes * np.exp(-(q**2) * volumes ** (2 / 3) / (4 * np.pi))


def swelling(radius: Floats, q: Floats) -> Floats:
    """The factor on `displaced` when every group's radius is multiplied by `radius`."""
    return radius**3 * np.exp(-(q**2) * _MEAN_VOLUME ** (2 / 3) * (radius**2 - 1) / (4 * np.pi))
