"""The examples in the manual's pages on augmentation, run in the example's folder."""

import re
import shlex
from pathlib import Path

import pytest

from emenda.data import read_data
from emenda.data.kinds import NAMES
from emenda.examples.augment import prepare
from emenda.workflows.augment.settings import AugmentSettings

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["augment.md", "reweight.md", "nmr-formats.md", "saxs-and-labels.md"])
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("emenda.report.augment.page.write_report", lambda folder: None)
    monkeypatch.setattr("emenda.report.reweight.page.write_report", lambda folder: None)
    prepare(tmp_path)
    blocks = re.findall(r'```(sh|python|csv)(?: title="(.*?)")?\n(.*?)```', (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    namespace = {}
    for language, title, code in blocks:
        if language == "csv":
            Path(title).write_text(code)
            assert len(read_data(title).measurements) == code.count("\n") - 1
        elif language == "sh":
            status, _, err = cli(*shlex.split(code)[1:])
            assert status == 0, err
        else:
            exec(code, namespace)


def test_every_setting_and_kind_is_documented():
    reference, formats = ((DOCS / name).read_text("utf-8") for name in ("augment-reference.md", "nmr-formats.md"))
    flags = {"--" + (field.alias or name).replace("_", "-") for name, field in AugmentSettings.model_fields.items()}
    assert flags == set(re.findall(r"^\| `(--[a-z-]+)", reference, re.MULTILINE))
    formats += (DOCS / "saxs-and-labels.md").read_text("utf-8")
    assert all(f"`{kind}`" in formats for kind in NAMES)
