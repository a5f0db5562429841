"""What is known of a model in a cryo-EM map."""

from collections.abc import Iterator
from typing import Annotated, Literal

from emenda.results.record import IF_ANY, Record

ResolutionSource = Literal["given", "map", "half maps"]


class DomainMove(Record):
    """Of residues as one body, from where the placement of the whole had put them."""

    residues: str
    moved: float
    """As RMSD, in Å."""
    turned: float
    """In degrees."""


class MapPlacement(Record):
    """How the start came to lie in the map."""

    resolution: float
    resolution_from: ResolutionSource
    is_where_given: bool
    """Whether it was docked already. If not, it was searched for."""
    moved: float
    """From the coordinates in its file, as RMSD in Å."""
    over_chance: float
    """Its score, as a multiple of the best that its mirror image gets."""
    is_clear: bool
    copies: int
    """The separate places that it fits about equally well. They are counted only in a search."""
    rivals: int
    """Other poses in the same density that fit about as well."""
    domains: list[DomainMove]

    def account(self) -> Iterator[str]:
        """What was done, in sentences."""
        if self.resolution_from != "given":
            source = "the map itself" if self.resolution_from == "map" else "the half maps"
            yield f"The resolution is about {self.resolution:g} Å, as estimated from {source}."
        if not self.is_where_given:
            yield f"The start was not docked. A search of the map placed it {self.moved:.0f} Å away."
        elif self.moved:
            yield f"The start was roughly docked. It moved by {self.moved:.1f} Å as one body."
        else:
            yield "The start was already docked" + ("." if self.domains else ", and stays where it was.")
        if self.is_clear and self.copies > 1:
            yield (
                f"The map has at least {self.copies} copies that fit equally well, as in a symmetric assembly. "
                "One was taken. For another, put the start roughly there."
            )
        for domain in self.domains:
            yield f"Moved as one body, by {domain.moved:.1f} Å and {domain.turned:.0f}°: {domain.residues}."

    def doubts(self) -> Iterator[str]:
        if not self.is_clear:
            if self.is_where_given:
                done = "It stays where it was given, and was fitted only if the map then bore it out."
            else:
                done = "Model 1 is in the best pose, but was not fitted."
            yield (
                "The placement is doubtful: nowhere does the start fit the map clearly better than its mirror image "
                f"does. {done}"
            )
        elif self.rivals:
            yield "The placement is ambiguous: the start fits the same density about as well in another pose."


class ResidueFit(Record):
    residue: str
    correlation: float
    q_score: float


class HalfMapCheck(Record):
    """Of the model that was fitted to one half map, and that the other half liked best."""

    weight: float
    """The map's pull, as a share of the usual."""
    refuses_rebuilding: bool
    """Whether the model was better with no loop, register or rotamer built again."""
    work: float
    """The correlation with the half that it was fitted to."""
    free: float
    """The same with the other half."""

    def account(self) -> str:
        pull = "the usual pull" if self.weight == 1 else f"{self.weight:.0%} of the usual pull"
        return (
            f"A trial fit to one half map correlates {self.work:.3f} with that half and {self.free:.3f} with the "
            f"other, which chose {pull}{' and no rebuilding' if self.refuses_rebuilding else ''}."
        )


class MapFit(Record):
    """The agreement with a map, of the start as it was placed and of model 1."""

    file: str
    resolution: float
    correlation_before: float
    correlation_after: float
    q_score_before: float | None = None
    q_score_after: float | None = None
    half_maps: Annotated[HalfMapCheck | None, IF_ANY] = None
    residues: Annotated[list[ResidueFit], IF_ANY] = []
    """Of model 1, with its ligands and nucleotides."""
