"""The words of the verdicts of `augment` and `reweight`, held against the numbers that are printed beside them."""

import re
from collections import Counter

import numpy as np
import pytest
from report import made_up
from report.made_up import with_chi2

from emenda.report.augment import verdict as augment
from emenda.report.reweight import verdict as reweight
from emenda.results.augmentation import Comparison
from emenda.units import parse_time

NAMES = "fitted", "held-out"


def of_augment(summary, details):
    return augment.verdict(summary, augment.assess(summary, details))


def of_reweight(summary, details):
    return reweight.verdict(summary, reweight.assess(summary, details))


def random_sets(rng):
    """Up to two fitted and three held-out sets. Their misfits are small or vast, and change little or much."""
    sets, size, change = [], rng.choice([0.3, 1, 3, 10]), rng.choice([0.01, 0.1, 0.6])
    for place, role in enumerate(["fit"] * rng.integers(1, 3) + ["validate"] * rng.integers(0, 4)):
        count = rng.integers(1, 8)
        before = size * rng.normal(size=count)
        after = before * rng.lognormal(-change / 2, change)
        columns = {
            "label": [f"X{place}{index}" for index in range(count)],
            "out_of_reach": (rng.random(count) < 0.1) & (role == "fit"),
        }
        kind = rng.choice(["rdc", "noe_upper", "noe_lower"], p=[0.8, 0.1, 0.1])
        sets.append(made_up.data_set(kind, 50, 1, 50 + before, 50 + after, role, f"{place}.csv", **columns))
    return sets


def printed_change(verdict, name):
    values = {meaning: value for value, meaning in verdict.key_figures}
    return tuple(map(float, values[name].split(" → "))) if name in values else None


def assert_words_fit_numbers(verdict, sets):
    headline, fitted, held_out = verdict.headline, *(printed_change(verdict, f"χ² of {name} data") for name in NAMES)
    tests = [(fit["prior"]["chi2"], fit["reweighted"]["chi2"]) for fit, _ in sets if fit["role"] == "validate"]
    misfits = [fit["reweighted"]["chi2"] for fit, _ in sets]
    kept = next(float(value[:-1]) for value, meaning in verdict.key_figures if meaning.endswith("kept"))

    def is_alike(before, after):
        return abs(after - before) < 0.04 + 0.06 * before + (before >= 95)

    claims = {
        "fits the data better": lambda: fitted[1] < fitted[0],
        "fits the data worse": lambda: fitted[1] > fitted[0],
        "fits the data no better": lambda: is_alike(*fitted),
        "held-out data better(?! overall)": lambda: all(new < old or is_alike(old, new) for old, new in tests),
        "held-out data better": lambda: held_out[1] < held_out[0],
        "better too": lambda: fitted[1] < fitted[0],
        "held-out data worse": lambda: held_out[1] > held_out[0] and verdict.level != "good",
        "held-out data no better": lambda: is_alike(*held_out),
        "held-out data no better(?! overall)": lambda: all(is_alike(*each) for each in tests),
        "within their errors": lambda: held_out[1] <= 1,
        "no held-out data": lambda: not tests and any("--validate" in step for step in verdict.advice),
        "misfit is still large": lambda: max(fitted[1], *(held_out or [0])[-1:]) >= 4,
        "nearly unchanged": lambda: kept >= 97 and is_alike(*fitted),
        "simulation agrees": lambda: fitted[1] <= 2 and (not held_out or held_out[1] <= 2) and max(misfits) <= 4,
        "disagrees with . of": lambda: f" {sum(chi2 > 4 for chi2 in misfits)} of {len(sets)} " in headline,
        "simulation disagrees": lambda: fitted[1] >= 2,
        "discards nearly all": lambda: kept <= 10 and verdict.level == "poor",
        "far from anything": lambda: verdict.level == "poor" and "no weights can match" in verdict.advice[0],
    }
    made = [words for words in claims if re.search(words, headline)]
    assert made and [words for words in made if not claims[words]()] == [], (headline, verdict.key_figures)
    for word, sign in (("worse", 1), ("better", -1)):
        if count := re.search(rf"{word} in (\d+)", headline):
            moved = [(old, new) for old, new in tests if sign * (new - old) > 0]
            assert sum(not is_alike(*each) for each in moved) <= int(count[1]) <= len(moved)
    if verdict.level == "good":
        assert not verdict.advice and kept >= 10 and max(misfits) <= 4
        assert all(new < old or is_alike(old, new) for old, new in tests)
    assert verdict.advice or verdict.level != "poor"
    return made


def assert_the_worst_is_named_first(verdict, sets):
    for role, name in zip(("fit", "validate"), NAMES, strict=True):
        misses = {
            row["label"]: row["reweighted"] - 50
            for _, rows in sets
            for row in rows
            if row["role"] == role and row["kind"] != ("noe_upper" if row["reweighted"] < 50 else "noe_lower")
        }
        if misses:
            worst = max(misses, key=lambda label: abs(misses[label]))
            [line] = [line for line in verdict.findings if f" {name} data" in line]
            label, size, side = re.search(r"(X\d+) \(([\d.]+)σ too (\w+)", line).groups()
            assert label == worst and float(size) == pytest.approx(abs(misses[worst]), abs=0.06, rel=0.01)
            assert (side == "high") == (misses[worst] > 0) and ("within 2σ" in line) == (abs(misses[worst]) < 2)


def test_words_and_numbers_on_the_data_cannot_disagree():
    rng, claims, levels = np.random.default_rng(0), Counter(), Counter()
    for _ in range(1500):
        sets, kept = random_sets(rng), rng.choice([0.03, 0.3, 0.6, 0.99])
        verdict = of_reweight(*made_up.reweighted(sets, kept))
        claims.update(assert_words_fit_numbers(verdict, sets))
        assert_the_worst_is_named_first(verdict, sets)
        levels[verdict.level] += 1
    assert len(claims) == 18 and len(levels) == 3  # every claim was put to the test


def test_a_timescale_is_a_key_figure_only_if_it_is_supported_and_markovianity_is_always_answered():
    rng, shown = np.random.default_rng(0), 0
    for _ in range(600):
        sets, kept = random_sets(rng), rng.choice([0.03, 0.6, 0.99])
        msm, factor, spread = 10 ** rng.uniform(0, 5), 10 ** rng.normal(0, 1.5), rng.choice([1.5, 2.5, 20, np.nan])
        level, passed = rng.choice([True, True, False, None], 2)
        verdict = of_augment(*made_up.augmented(sets, kept, (msm, msm * factor), spread, level, passed))
        assert_words_fit_numbers(verdict, sets)
        [answer] = [line.split("? ")[1] for line in verdict.findings if line.startswith("Is the model Markovian?")]
        assert answer.startswith("Yes") == bool(level and passed and msm >= 10)
        assert answer.startswith("No") == (False in (level, passed) and msm >= 10)
        times = [each for each in verdict.key_figures if "timescale" in each[1]]
        assert bool(times) != any("timescale is not reliable" in line for line in verdict.findings)
        assert times or verdict.level != "good"
        for value, meaning in times:
            low, high = map(parse_time, re.search(r"interval (.+) to (.+)\)", meaning).groups())
            assert low < parse_time(value) < high < 10 * low and 10 <= parse_time(value) <= 100_000
            assert msm <= 10_000 and kept > 0.1 and not answer.startswith("No") and "far" not in verdict.headline
            shown += 1
    assert shown > 20


@pytest.mark.parametrize(
    ("held_out", "words", "level"),
    [
        ([(0.40, 0.51)], "but predicts held-out data worse, though still within their errors", "caution"),
        ([(1.93, 0.10), (0.54, 0.90), (0.24, 0.37)], "better overall, but worse in 2 of 3 sets", "caution"),
        ([(1.5, 3.0)], "but predicts held-out data worse", "poor"),
        ([(1.5, 1.52)], "but predicts held-out data no better", "caution"),
        ([(3.0, 1.0), (0.5, 0.5)], "and predicts held-out data better too", "good"),
    ],
)
def test_what_is_said_of_held_out_data(held_out, words, level):
    sets = [with_chi2(5, 1, "fit"), *(with_chi2(*each, "validate", f"{at}.csv") for at, each in enumerate(held_out))]
    for verdict in (of_augment(*made_up.augmented(sets)), of_reweight(*made_up.reweighted(sets))):
        assert verdict.headline.endswith(words) and verdict.level == level


def test_a_curve_that_fits_does_not_hide_a_small_set_that_does_not():
    sets = [with_chi2(0.9, 0.9, "fit", "curve.dat", count=80), with_chi2(14, 14, "fit", count=3)]
    verdict = of_reweight(*made_up.reweighted(sets, kept=1))
    assert verdict.headline.endswith("disagrees with 1 of 2 data sets") and verdict.level == "caution"


def test_a_curve_counts_once_among_the_worst():
    q = np.linspace(0.1, 0.3, 5)
    curve = made_up.data_set("saxs", 1, 0.01, 2, 1.05 + q, point=q, label=[f" at {each:g} 1/Å" for each in q])
    [_, worst, *_] = of_reweight(*made_up.reweighted([curve, with_chi2(16, 9, "fit", count=1)])).findings
    assert worst.endswith("SAXS at 0.3 1/Å (35.0σ too high), ³J(HN,Hα) of ALA1 (3.0σ too high).")


def test_a_simulation_that_lacks_a_state_of_another_has_no_known_timescale():
    summary, details = made_up.augmented([with_chi2(5, 1, "fit")])
    assert of_augment(summary, details).key_figures[-1] == (
        "200 ps",
        "slowest timescale (95% interval 130 ps to 300 ps)",
    )
    shares = dict.fromkeys(("msm", "amm"), made_up.interval([1, 0], 1))
    lacking = summary.changed(simulations=[summary.simulations[0].changed(metastable_populations=shares)])
    verdict = of_augment(lacking, details)
    assert "timescale" not in verdict.key_figures[-1][1] and "metastable state B" in verdict.advice[-1]


def test_a_number_of_metastable_states_that_was_not_met_is_said_with_its_reason():
    summary, details = made_up.augmented([with_chi2(5, 1, "fit")])

    def said(asked, **changes):
        changed = summary.changed(settings=summary.settings | {"metastable": asked}, **changes)
        return " ".join(line for line in of_augment(changed, details).findings if line.startswith("--metastable"))

    assert said(None) == said(2) == ""
    assert said(3).startswith("--metastable 3 gave 2 metastable states: PCCA+ left 1 group empty")
    divergence = dict.fromkeys(("msm", "amm"), made_up.interval(0.69, 1))
    apart = Comparison(simulations=["a", "b"], shared_states=0, shared_population=[0, 0], jensen_shannon=divergence)
    assert "share no state" in said(3, comparisons=[apart])
