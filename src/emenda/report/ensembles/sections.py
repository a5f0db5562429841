"""The parts of a page that show the data, the fit and the inputs."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from emenda.report.ensembles import figures
from emenda.report.ensembles.assessment import LARGE_CHI2, Assessment
from emenda.report.ensembles.measured import MOST_PANELS, agreement_figure, panels_for
from emenda.report.ensembles.wording import Names, change_text, counted, data_set_name, measurement_name
from emenda.report.page import Plot, Table
from emenda.report.paths import without_folders
from emenda.results.fit import DataSetFit, Observable, Provenance, Role, ThetaScan

_MOST_VIEWER_BYTES = 300_000
_WORST_SHOWN, _MOST_ROWS = 5, 100


class _Words(NamedTuple):
    adjective: str
    heading: str
    figure: str
    caption: str


_ROLES: dict[Role, _Words] = {
    "fit": _Words("fitted", "Data fitted", "fitted", "Fitted data."),
    "validate": _Words("held-out", "Data held out", "held_out", "Held-out data, which the fit never saw."),
}


def agreement(assessment: Assessment, names: Names) -> Iterator[Table | Plot]:
    yield from agreement_tables(assessment, names)
    for role, words in _ROLES.items():
        if drawn := panels_for([row for row in assessment.rows if row.role == role], assessment.sets(role)):
            caption = f"{words.caption} The worst misses are labelled. Coloured bars and bands are 95% intervals."
            if len(drawn) > MOST_PANELS:
                caption += f" These are the first {MOST_PANELS} of {len(drawn)} panels."
            yield Plot(agreement_figure(drawn[:MOST_PANELS], names), words.figure, caption)


def agreement_tables(assessment: Assessment, names: Names) -> Iterator[Table]:
    """Each cell has the figure before, and then after. Columns that would be empty are left out."""
    for role, words in _ROLES.items():
        header = [f"{words.heading} ({' → '.join(names)})", "Count", "RMS", "χ²", "Q", "ln Bayes factor"]
        rows = list(map(_agreement_row, assessment.sets(role)))
        used = [column for column in range(len(header)) if any(row[column] for row in rows)]
        caption = "Lower is better, and χ² near 1 is as good as the errors allow." if role == "fit" else ""
        if any(row[-1] for row in rows):
            caption = "A ln Bayes factor above 3 favours the correction, and one below −3 speaks against it."
        if rows:
            yield Table(
                [header[column] for column in used], [[row[column] for column in used] for row in rows], caption
            )


def _agreement_row(fit: DataSetFit) -> list[str]:
    before, after = fit.prior, fit.reweighted
    return [
        data_set_name(fit),
        str(fit.count),
        f"{change_text(before.rms, after.rms, '#.3g')} {fit.unit}",
        change_text(before.chi2, after.chi2),
        "" if math.isnan(before.q) else change_text(before.q, after.q, ".3f"),
        _bayes_factor(fit),
    ]


def _bayes_factor(fit: DataSetFit) -> str:
    # Where both models miss by far, each one's likelihood is that of its luckiest draw, and their ratio is noise.
    if fit.log_bayes_factor is None or min(fit.prior.chi2, fit.reweighted.chi2) > LARGE_CHI2:
        return ""
    return f"{fit.log_bayes_factor:+z.1f}"


def worst_measurements(assessment: Assessment, names: Names) -> Iterator[Table]:
    for role, (name, *_) in _ROLES.items():
        if rows := assessment.ranked(role):
            caption = f"The {name} data that are furthest from experiment after the correction, the worst first."
            if any(row.curve is not None for row in rows[:_WORST_SHOWN]):
                caption += " A curve is listed by its worst point."
            yield _deviations(rows[:_WORST_SHOWN], names, f"Worst {name}", caption, folded=False)
        if rest := rows[_WORST_SHOWN:_MOST_ROWS]:
            yield _deviations(rest, names, "Measurement", f"The next {len(rest)} of the {name} data")
    if beyond := sorted(assessment.unreachable, key=lambda row: -abs(row.deviation)):
        yield _deviations(beyond, names, "Measurement", f"{counted(len(beyond), 'measurement')} out of reach")


def _deviations(rows: Sequence[Observable], names: Names, heading: str, caption: str, folded: bool = True) -> Table:
    cells = []
    for row in rows:
        decimals = max(0, 1 - math.floor(math.log10(row.sigma)))  # two digits of the error
        measured, error, *predicted = (
            f"{x:z.{decimals}f}" for x in (row.experiment, row.sigma, row.prior, row.reweighted)
        )
        relation = {0: "", 1: "≤ ", -1: "≥ "}[row.side]
        deviations = f"{row.deviation_of(row.prior):+z.1f} → {row.deviation:+z.1f}"
        cells.append([measurement_name(row), f"{relation}{measured} ± {error}", *predicted, deviations])
    return Table([heading, "Measured", *names, "Deviation (σ)"], cells, caption, folded)


def correction(scan: ThetaScan | None, theta: float, rows: Sequence[Observable]) -> Iterator[Plot]:
    if scan:
        caption = (
            "A lower θ fits the data more closely, and keeps less of the simulation. Cross-validation lowers it until "
            "nine tenths of the best gain is won, unless too little would be kept."
        )
        yield Plot(figures.theta_choice(scan, theta), "theta", caption)
    caption = "Which measurements drive the correction: how far each one's Lagrange multiplier shifts the energies."
    yield Plot(figures.multipliers(rows), "multipliers", caption)


def inputs(summary: Provenance) -> Iterator[Table]:
    provenance = Provenance(**without_folders(summary.model_dump(include=set(Provenance.model_fields))))
    if provenance.notes:
        yield Table(["How the inputs were read"], [[note] for note in provenance.notes])
    settings = [
        ["--" + name.replace("_", "-"), " ".join(map(str, value)) if isinstance(value, list) else str(value)]
        for name, value in provenance.settings.items()
        if value not in (None, [])
    ]
    yield Table(["Setting", "Value"], settings, "Settings", folded=True)
    files = [[path, flag, digest[:16]] for flag, each in provenance.inputs.items() for path, digest in each.items()]
    yield Table(["File", "Role", "SHA-256"], files, counted(len(files), "file"), folded=True)


def some_models(pdb: str, most: int) -> tuple[str, int]:
    """As many of a file's models as suit a viewer, and the number of amino acids in each."""
    models = pdb.split("ENDMDL")[:-1] or [pdb]
    count = max(1, min(most, _MOST_VIEWER_BYTES // (len(models[0]) + 1)))
    return "ENDMDL".join(models[:count]), models[0].count(" CA ")
