"""The manual: its examples on refinement and on Python, its worked examples, its lists and its links."""

import importlib
import re
import shlex
import shutil
import tarfile
from pathlib import Path

import mdtraj
import pytest

import emenda
from emenda.cli import app
from emenda.examples import augment, refine
from emenda.observables.settings import DataSettings
from emenda.workflows.refine.settings import RefineSettings

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, *languages):
    return re.findall(rf"```({'|'.join(languages)})\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def wording(text):
    """Without its figures, whose last digits depend on the processor, and without the padding of tables."""
    return " ".join(re.sub(r"[-+]?\d[\d.,]*", "0", text).split())


def follow(page, cli):
    """Run a page's commands and code. Each line that it quotes must have been printed by the block before it."""
    namespace, printed = {}, ""
    for language, code in blocks(DOCS / page, "sh", "python", "text"):
        if language == "python":
            exec(code, namespace)
        elif language == "sh":
            printed = ""
            for line in code.replace("\\\n", "").splitlines():
                status, out, err = cli(*shlex.split(line)[1:])
                assert status == 0, err
                printed += err + out
        else:
            for line in code.splitlines():
                assert wording(line) in wording(printed), f"{page} quotes a line that is not in:\n{printed}"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_examples_run(cli, folder):
    augment.prepare(folder)  # for python.md. Its held_out.csv is replaced by that of the other example.
    refine.prepare(folder)
    for page in ("refine.md", "maps.md", "refine-with-data.md", "python.md", "contributing.md"):
        follow(page, cli)
    assert " HD2 ASP" in (folder / "protonated.pdb").read_text()
    assert (folder / "mine.pdb").exists()


def test_the_worked_example_on_a_zip(cli, folder, unpacked):
    [archive] = (unpacked("predictions/cofold") / "protein_RNA_ADP_Mn").rglob("*.zip")
    shutil.copy(archive, "fold_helicase.zip")
    follow("example-alphafold.md", cli)


def test_the_worked_example_on_a_saxs_curve(cli, folder, data, monkeypatch):
    monkeypatch.setattr("emenda.report.reweight.page.write_report", lambda folder: None)
    source = data / "measurements" / "disordered"
    names = {"drksh3_SAXS.txt": "saxs.txt", "drksh3_JC.txt": "couplings.txt", "drksh3_PRE.txt": "pres.txt"}
    for name, short in (names | {"Rgyr-all.exp.dat": "rg.dat"}).items():
        shutil.copy(source / name, short)
    with tarfile.open(source / "drksh3_csss_100.tar.xz") as archive:
        archive.extractall("conformers", filter="data")
    frames = mdtraj.load(sorted(map(str, Path("conformers").glob("*.pdb"))))
    frames[0].save("drkn.pdb")
    frames.save("drkn.xtc")
    follow("example-saxs.md", cli)


def test_commands_that_are_too_long_to_run_at_least_parse():
    code = "\n".join(code for page in PAGES for _, code in blocks(page, "console"))
    commands = [shlex.split(line)[1:] for line in code.splitlines() if line.startswith("emenda ")]
    assert len(commands) >= 15
    for arguments in commands:
        app.parse_args(arguments)


def test_every_setting_is_documented():
    own = {name: field for name, field in RefineSettings.model_fields.items() if name not in DataSettings.model_fields}
    flags = {"--" + (field.alias or name).replace("_", "-") for name, field in own.items()}
    assert flags == set(re.findall(r"^\| `(--[a-z-]+)", prose(DOCS / "refine-reference.md"), re.MULTILINE))


def test_the_python_reference_shows_exactly_the_exports():
    assert set(re.findall(r"\bemenda\.(\w+)", (DOCS / "python.md").read_text("utf-8"))) == set(emenda.__all__)
    assert all(callable(getattr(emenda, name)) for name in emenda.__all__)


def test_what_the_first_release_showed_can_still_be_imported():
    """Apart from the stages of a refinement, which contributing.md runs, and the paths that the changelog replaces."""
    for name in ("states", "counting", "markovianity", "kinetics"):
        importlib.import_module(f"emenda.markov.{name}")
    storage = importlib.import_module("emenda.markov.storage")
    assert (storage.save_model, storage.load_model) == (emenda.save_model, emenda.load_model)
    assert importlib.import_module("emenda.workflows.augment").Augmentation is emenda.Augmentation


def test_the_readme_tests_as_ci_does():
    [command] = re.findall(r"&& (pytest.*)", (ROOT / "README.md").read_text("utf-8"))
    assert command in (ROOT / ".ci" / "run").read_text("utf-8").splitlines()


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
    assert page.name == "README.md" or f"({page.relative_to(ROOT).as_posix()})" in prose(ROOT / "README.md")
