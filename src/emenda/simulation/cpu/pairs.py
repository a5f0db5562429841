"""Lennard-Jones forces and the direct space of Ewald's sum, between the rows that `neighbours` lists.

One row meets `WIDTH` partners at a time. A water is within the cutoff or beyond it as a whole, by its oxygen, so the
cutoff splits no dipole. A "push" is the force over the distance: minus dE/dr, over r.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erf

from emenda.arrays import Floats
from emenda.simulation.cpu.neighbours import PRESENT, UNEXCLUDED, PairList
from emenda.simulation.cpu.simd import (
    WIDTH,
    broadcast,
    dot,
    gather,
    inlined,
    inverse_sqrt,
    kernel,
    point,
    rough_inverse_sqrt,
    scatter_add,
    total,
    where_bit,
    where_less,
)

_DEGREE = 9
_WATER_REACH = 2.0  # Å by which two hydrogens can be further apart than their oxygens


class Screening(NamedTuple):
    """erf(αr)/r, which reciprocal space supplies, as polynomials in r² - `centre` with the highest power first."""

    cutoff_squared: np.float32
    centre: np.float32
    energy: tuple
    push: tuple


def screening_for(alpha: float, cutoff: float) -> Screening:
    """The push is fitted, and the energy is its integral, so that the two agree exactly."""
    r = np.linspace(0.5, cutoff + _WATER_REACH, 500)
    centre = r[-1] ** 2 / 2
    push = (erf(alpha * r) / r - 2 * alpha / math.sqrt(math.pi) * np.exp(-((alpha * r) ** 2))) / r**2
    # The weights stand for the force that an error makes, and for the number of pairs at each distance.
    fitted = Chebyshev.fit(r**2 - centre, push, _DEGREE, w=r**2).convert(kind=Polynomial)
    energy = fitted.integ() / -2
    energy += np.average(erf(alpha * r) / r - energy(r**2 - centre), weights=r**2)
    coefficients = (tuple(each.coef[::-1].astype(np.float32)) for each in (energy, fitted))
    return Screening(np.float32(cutoff**2), np.float32(centre), *coefficients)


@kernel
def water_with_water(
    places: Floats, forces: Floats, pairs: PairList, water: Floats, screening: Screening, for_energy: bool
) -> float:
    """Add to the rows' `forces`, or else give the energy and leave them unfit for use.

    `water` is a water's row of parameters.
    """
    energy = 0.0
    for row in range(pairs.first, pairs.last):
        if for_energy:
            energy += _row_with_waters(places, forces, pairs, row, water, water, False, screening, True)
        else:  # so that each is compiled with no trace of the other
            _row_with_waters(places, forces, pairs, row, water, water, False, screening, False)
    return energy


@kernel
def solute_with_water(
    places: Floats,
    forces: Floats,
    pairs: PairList,
    parameters: Floats,
    water: Floats,
    screening: Screening,
    for_energy: bool,
) -> float:
    """As `water_with_water`, for rows that each have their own `parameters`."""
    energy = 0.0
    for row in range(pairs.first, pairs.last):
        if for_energy:
            energy += _row_with_waters(places, forces, pairs, row, parameters[row], water, True, screening, True)
        else:
            _row_with_waters(places, forces, pairs, row, parameters[row], water, True, screening, False)
    return energy


@kernel
def solute_with_solute(
    places: Floats,
    forces: Floats,
    pairs: PairList,
    parameters: Floats,
    repulsion: tuple[float, float],
    screening: Screening,
    for_energy: bool,
) -> float:
    """As `solute_with_water`. `repulsion` is the restraint's C₁₂, and the square of its cutoff."""
    energy = 0.0
    for row in range(pairs.first, pairs.last):
        on_sites, row_energy = (_no_force(), _no_force(), _no_force()), broadcast(0)
        for at in range(pairs.starts[row], pairs.starts[row + 1], WIDTH):
            others, theirs = _points(gather(places, pairs.partners, at)), gather(parameters, pairs.partners, at)
            on_a = on_b = on_c = _no_force()
            for site in range(3):
                place = _place(places, row, site)
                a, b, c = others[0] - place, others[1] - place, others[2] - place
                shared = (_parameters(parameters[row], site), pairs.masks, at, repulsion, screening, for_energy)
                push_a, energy_a = _atom_pair(dot(a, a), theirs[0:4], 3 * site, *shared)
                push_b, energy_b = _atom_pair(dot(b, b), theirs[4:8], 3 * site + 1, *shared)
                push_c, energy_c = _atom_pair(dot(c, c), theirs[8:12], 3 * site + 2, *shared)
                on_a, on_b, on_c = on_a + push_a * a, on_b + push_b * b, on_c + push_c * c
                # The sites' sums take turns to be first, so that they can stay in registers.
                on_sites = on_sites[1], on_sites[2], on_sites[0] - push_a * a - push_b * b - push_c * c
                row_energy += energy_a + energy_b + energy_c
            scatter_add(forces, pairs.partners, at, (on_a, on_b, on_c))
        for site in range(3):
            _add_total(forces, row, site, on_sites[site])
        energy += total(row_energy)
    return energy


@inlined
def _row_with_waters(
    places: Floats,
    forces: Floats,
    pairs: PairList,
    row: int,
    own: Floats,
    water: Floats,
    is_solute: bool,
    screening: Screening,
    for_energy: bool,
) -> float:
    a, b, c = _place(places, row, 0), _place(places, row, 1), _place(places, row, 2)
    mixed_a, mixed_b, mixed_c = _mixed(own, 0, water), _mixed(own, 1, water), _mixed(own, 2, water)
    anchor_b, anchor_c = (b, c) if is_solute else (a, a)
    on_a = on_b = on_c = _no_force()
    energy = broadcast(0)
    for at in range(pairs.starts[row], pairs.starts[row + 1], WIDTH):
        shared = (_points(gather(places, pairs.partners, at)), screening, for_energy)
        on_waters = (_no_force(), _no_force(), _no_force())
        on_a, on_waters, energy = _site_with_waters(a, a, mixed_a, True, on_a, on_waters, energy, *shared)
        on_b, on_waters, energy = _site_with_waters(b, anchor_b, mixed_b, is_solute, on_b, on_waters, energy, *shared)
        on_c, on_waters, energy = _site_with_waters(c, anchor_c, mixed_c, is_solute, on_c, on_waters, energy, *shared)
        if not for_energy:
            scatter_add(forces, pairs.partners, at, on_waters)
    if not for_energy:
        _add_total(forces, row, 0, on_a)
        _add_total(forces, row, 1, on_b)
        _add_total(forces, row, 2, on_c)
    return total(energy)


@inlined
def _site_with_waters(
    place: Any,
    anchor: Any,
    mixed: tuple,
    has_size: bool,
    on_site: Any,
    on_waters: tuple,
    energy: Any,
    waters: tuple,
    screening: Screening,
    for_energy: bool,
) -> tuple:
    """The three sums, with this site's part added. Waters count if their oxygen is within the cutoff of `anchor`."""
    products, sigma, depth = mixed
    o, h, g = waters[0] - place, waters[1] - place, waters[2] - place
    r2 = point(dot(o, o), dot(h, h), dot(g, g))  # a point's three parts are worked on side by side
    inverse_r = inverse_sqrt(r2) if for_energy else rough_inverse_sqrt(r2)
    push = products * (inverse_r * inverse_r * inverse_r - _polynomial(screening.push, r2 - screening.centre))
    size_push, size_energy = _lennard_jones(inverse_r.x * inverse_r.x, sigma, depth)
    apart, cutoff = dot(waters[0] - anchor, waters[0] - anchor), screening.cutoff_squared
    if for_energy:
        coulomb = dot(products, inverse_r - _polynomial(screening.energy, r2 - screening.centre))
        energy += where_less(apart, cutoff, coulomb + size_energy if has_size else coulomb)
    push = where_less(apart, cutoff, point(push.x + size_push if has_size else push.x, push.y, push.z))
    on_waters = (on_waters[0] + push.x * o, on_waters[1] + push.y * h, on_waters[2] + push.z * g)
    return on_site - push.x * o - push.y * h - push.z * g, on_waters, energy


@inlined
def _atom_pair(
    r2: Any,
    other: tuple,
    pair: int,
    own: tuple,
    masks: Any,
    at: int,
    repulsion: tuple[float, float],
    screening: Screening,
    for_energy: bool,
) -> tuple:
    """An excluded pair keeps only the screening, which takes back what reciprocal space gave it."""
    inverse_r, product = inverse_sqrt(r2), own[0] * other[0]
    inverse_r2 = inverse_r * inverse_r
    push, energy = _lennard_jones(inverse_r2, own[1] + other[1], own[2] * other[2])
    push, energy = push + product * inverse_r * inverse_r2, energy + product * inverse_r
    if repulsion[0] != 0:
        inverse_r6 = inverse_r2 * inverse_r2 * inverse_r2
        repelled = where_less(r2, repulsion[1], repulsion[0] * own[3] * other[3] * inverse_r6 * inverse_r6)
        push, energy = push + 12 * repelled * inverse_r2, energy + repelled
    push = where_bit(masks, at, UNEXCLUDED + pair, push) - product * _polynomial(screening.push, r2 - screening.centre)
    push = where_bit(masks, at, PRESENT + pair, where_less(r2, screening.cutoff_squared, push))
    if not for_energy:
        return push, broadcast(0)
    energy = where_bit(masks, at, UNEXCLUDED + pair, energy)
    energy -= product * _polynomial(screening.energy, r2 - screening.centre)
    return push, where_bit(masks, at, PRESENT + pair, where_less(r2, screening.cutoff_squared, energy))


@inlined
def _lennard_jones(inverse_r2: Any, sigma: Any, depth: Any) -> tuple:
    """The push and the energy. `depth` is 4ε."""
    s2 = sigma * sigma * inverse_r2
    s6 = s2 * s2 * s2
    return depth * s6 * (12 * s6 - 6) * inverse_r2, depth * s6 * (s6 - 1)


@inlined
def _polynomial(coefficients: tuple, x: Any) -> Any:
    value = coefficients[0] * x + coefficients[1]
    for power in range(2, len(coefficients)):
        value = value * x + coefficients[power]
    return value


@inlined
def _parameters(row: Floats, site: int) -> tuple:
    return row[4 * site], row[4 * site + 1], row[4 * site + 2], row[4 * site + 3]


@inlined
def _mixed(own: Floats, site: int, water: Floats) -> tuple:
    """A site's charge products with oxygen and with hydrogen, and its σ and 4ε with oxygen."""
    charge, radius, depth, _ = _parameters(own, site)
    return charge * point(broadcast(water[0]), water[4], water[8]), radius + water[1], depth * water[2]


@inlined
def _place(places: Floats, row: int, site: int) -> Any:
    return point(broadcast(places[row, 3 * site]), places[row, 3 * site + 1], places[row, 3 * site + 2])


@inlined
def _points(columns: tuple) -> tuple:
    return point(*columns[0:3]), point(*columns[3:6]), point(*columns[6:9])


@inlined
def _no_force() -> Any:
    return point(broadcast(-0.0), -0.0, -0.0)  # the compiler knows that adding -0.0 changes nothing


@inlined
def _add_total(forces: Floats, row: int, site: int, force: Any) -> None:
    forces[row, 3 * site] += total(force.x)
    forces[row, 3 * site + 1] += total(force.y)
    forces[row, 3 * site + 2] += total(force.z)
