"""What a reweighting changed, how far to trust it, and what to do next, in words."""

from pathlib import Path

from emenda.report.ensembles.assessment import Assessment
from emenda.report.ensembles.sections import agreement_tables
from emenda.report.ensembles.verdict import for_terminal, verdict_on_data
from emenda.report.ensembles.wording import interval_text, range_text
from emenda.report.page import Verdict
from emenda.results.fit import DETAILS
from emenda.results.reweighting import Details, Summary

NAMES = "prior", "reweighted"


def assess(summary: Summary, details: Details) -> Assessment:
    return Assessment(summary.agreement, details.observables, summary.kept, summary.frames, summary.effective_frames)


def verdict(summary: Summary, assessment: Assessment) -> Verdict:
    key_figures = [(f"{summary.effective_frames:,.0f}", f"effective frames, of {summary.frames:,}")]
    findings, advice = [], []
    if size := summary.radius_of_gyration:
        before, after = (interval_text(each, "{:.2f} Å".format) for each in (size.prior, size.reweighted))
        findings.append(f"The mean radius of gyration goes from {before} to {after}.")
        if (ends := range_text(size.reweighted, "{:.2f}".format)) and not (assessment.has_collapsed or assessment.far):
            key_figures.append((f"{size.reweighted.value:.2f} Å", f"mean Rg (95% interval {ends})"))
    chosen = "chosen by cross-validation" if summary.settings["theta"] == "auto" else "as given"
    findings.append(
        f"θ = {summary.theta:.3g}, {'the least that keeps enough frames' if summary.is_limited else chosen}."
    )
    if summary.is_limited and not (assessment.has_collapsed or assessment.far):
        advice.append(
            "The data ask for a larger change than these frames can bear. More frames like the heaviest would help; a "
            "lower --theta fits closer, on fewer frames."
        )
    return verdict_on_data(assessment, "ensemble", key_figures, findings, advice)


def as_text(summary: Summary, folder: Path) -> str:
    """For the terminal."""
    assessment = assess(summary, Details.read(folder / DETAILS))
    return for_terminal(verdict(summary, assessment), list(agreement_tables(assessment, NAMES)), folder)
