"""What a correction did to the agreement with data. Every word of a verdict on it follows from one `Assessment`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from emenda.results.fit import DataSetFit, Observable, Role

Direction = Literal["better", "same", "worse"]

NOTABLE_SIGMAS, _FAR_SIGMAS = 2, 5
LARGE_CHI2 = NOTABLE_SIGMAS**2
LITTLE_KEPT, _NEARLY_ALL_KEPT = 0.1, 0.97
_FEW_FRAMES = 10


@dataclass(frozen=True)
class Change:
    """Of χ² per measurement."""

    before: float
    after: float

    @classmethod
    def of(cls, fits: Sequence[DataSetFit]) -> Self:
        """Over all the measurements of some data sets."""
        count = sum(each.count for each in fits)
        return cls(
            sum(each.prior.chi2 * each.count for each in fits) / count,
            sum(each.reweighted.chi2 * each.count for each in fits) / count,
        )

    @property
    def direction(self) -> Direction:
        # The least change that counts is larger than the rounding, so it always shows in the printed numbers.
        if abs(self.after - self.before) <= 0.02 + 0.05 * self.before:
            return "same"
        return "better" if self.after < self.before else "worse"

    @property
    def is_within_errors(self) -> bool:
        return self.after <= 1


@dataclass(frozen=True)
class Assessment:
    fits: Sequence[DataSetFit]
    rows: Sequence[Observable]
    kept: float
    frames: int
    effective_frames: float | None

    def sets(self, role: Role) -> list[DataSetFit]:
        return [each for each in self.fits if each.role == role]

    @property
    def fitted(self) -> Change:
        return Change.of(self.sets("fit"))

    @property
    def held_out(self) -> Change | None:
        return Change.of(sets) if (sets := self.sets("validate")) else None

    def held_out_sets(self, direction: Direction) -> list[DataSetFit]:
        return [each for each in self.sets("validate") if Change.of([each]).direction == direction]

    @property
    def largest_chi2(self) -> float:
        """Of the fitted and of the held-out data, after the correction."""
        return max(each.after for each in (self.fitted, self.held_out) if each)

    def ranked(self, role: Role) -> list[Observable]:
        return ranked([row for row in self.rows if row.role == role])

    @property
    def missed_sets(self) -> list[DataSetFit]:
        """Those that are still far off, the worst first. In the pooled χ², a curve's many points can hide them."""
        missed = [each for each in self.fits if each.reweighted.chi2 > LARGE_CHI2]
        return sorted(missed, key=lambda each: -each.reweighted.chi2)

    @property
    def has_outliers(self) -> bool:
        return any(abs(row.deviation) > _FAR_SIGMAS for row in self.rows)

    @property
    def unreachable(self) -> list[Observable]:
        return list(filter(is_unreachable, self.rows))

    @property
    def far(self) -> list[Observable]:
        """Those that lie far beyond the simulation, if they make up most of the misfit and so have steered the fit."""
        far = [row for row in self.unreachable if abs(row.deviation) > _FAR_SIGMAS]
        whole = sum(row.deviation**2 for row in self.rows if row.role == "fit")
        return far if sum(row.deviation**2 for row in far) > whole / 2 else []

    @property
    def has_few_frames(self) -> bool:
        # A chosen θ leaves ten effective frames, or a fifth of a small pool, to within its solver's tolerance.
        return self.effective_frames is not None and self.effective_frames < min(0.99 * _FEW_FRAMES, 0.19 * self.frames)

    @property
    def has_collapsed(self) -> bool:
        return self.has_few_frames or self.kept < LITTLE_KEPT

    @property
    def is_unchanged(self) -> bool:
        is_tested_alike = self.held_out_sets("same") == self.sets("validate")
        return self.kept > _NEARLY_ALL_KEPT and self.fitted.direction == "same" and is_tested_alike


def is_unreachable(row: Observable) -> bool:
    """Whether no weights can match it, and it misses by more than noise would."""
    return bool(row.out_of_reach) and abs(row.deviation) >= NOTABLE_SIGMAS


def ranked(rows: Sequence[Observable]) -> list[Observable]:
    """The furthest from experiment first. The points of a curve err together, so only its worst one is given."""
    worst: dict[object, Observable] = {}
    finite = [row for row in rows if math.isfinite(row.deviation)]
    for place, row in enumerate(sorted(finite, key=lambda row: -abs(row.deviation))):
        worst.setdefault(place if row.curve is None else (row.file, row.kind, row.curve), row)
    return list(worst.values())
