"""The manual's examples on refinement, run in the example's folder, and its links."""

import re
import shlex
from pathlib import Path

import pytest

from emenda.cli import app
from emenda.examples.refine import prepare
from emenda.observables.settings import DataSettings
from emenda.workflows.refine.settings import RefineSettings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    return re.findall(rf"```({'|'.join(languages)})\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def test_the_examples_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prepare(tmp_path)
    for page in ("refine.md", "maps.md", "refine-with-data.md", "refine-reference.md", "contributing.md"):
        for language, code in blocks(ROOT / "docs" / page, "sh", "python"):
            if language == "python":
                exec(code, {})
            for line in code.splitlines() if language == "sh" else []:
                status, _, err = cli(*shlex.split(line)[1:])
                assert status == 0, err
    assert (tmp_path / "mine.pdb").exists()


def test_commands_that_are_too_long_to_run_at_least_parse():
    pages = ("README.md", "docs/refine.md", "docs/refine-with-data.md")
    code = "\n".join(code for page in pages for _, code in blocks(ROOT / page, "console"))
    commands = [shlex.split(line)[1:] for line in code.splitlines() if line.startswith("emenda ")]
    assert len(commands) >= 5
    for arguments in commands:
        app.parse_args(arguments)


def test_every_setting_is_documented():
    own = {name: field for name, field in RefineSettings.model_fields.items() if name not in DataSettings.model_fields}
    flags = {"--" + (field.alias or name).replace("_", "-") for name, field in own.items()}
    assert flags == set(
        re.findall(r"^\| `(--[a-z-]+)", (ROOT / "docs" / "refine-reference.md").read_text("utf-8"), re.M)
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
    assert page.name == "README.md" or f"docs/{page.name}" in (ROOT / "README.md").read_text("utf-8")
