"""The command where users run it: in any encoding, with a read-only home, and with flags in a file."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from molecules import peptide, written

import emenda
from emenda.cli import app
from emenda.cli.config import read_config
from emenda.home import with_home
from emenda.workflows.refine.settings import RefineSettings

HOSTILE = "a\x1b[2J\x9b\u202e\r\x07b"


def python(*arguments, **variables):
    variables = {name: value for name, value in (os.environ | variables).items() if value is not None}
    return subprocess.run([sys.executable, *map(str, arguments)], env=variables, capture_output=True)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_tables_json_and_help_suit_any_encoding(tmp_path, encoding):
    model = written(peptide(), tmp_path / "α → é.pdb")
    script = f"""
from emenda.cli import main
for flags in (["--json"], [], ["--help"]):
    main(["compare", {str(model)!a}, "--reference", {str(model)!a}, *flags])
main(["refine", "--help"])
"""
    done = python("-c", script, PYTHONIOENCODING=encoding)
    assert done.returncode == 0, done.stderr
    [row], end = json.JSONDecoder().raw_decode(text := done.stdout.decode(encoding))
    header, line = text[end:].strip().splitlines()[:2]
    assert row["model"] == str(model) and "alpha -> " in line and len(header) == len(line) and "--ensemble" in text


@pytest.mark.parametrize(
    "command",
    [
        "compare {model} --reference {model}",
        "score {model} --json",
        "score {folder}",
        "score {folder}/absent",
        "refine {model} --ensemble {folder} --out {folder}/out",
        "report {folder}",
        "refine --{name}",
    ],
)
def test_escape_codes_in_names_never_reach_the_terminal(cli, tmp_path, command):
    model = written(peptide(15, 3), tmp_path / HOSTILE / f"{HOSTILE}.pdb")
    model.with_suffix(".txt").write_text("no model")
    _, out, error = cli(*(word.format(model=model, folder=model.parent, name=HOSTILE) for word in command.split()))
    assert "[2J" in out + error and all(letter.isprintable() or letter == "\n" for letter in out + error)


@pytest.mark.parametrize("unbuffered", ["1", None])
def test_a_reader_that_stops_early_is_no_error(tmp_path, unbuffered):
    """As in `emenda compare ... | head`."""
    model = str(written(peptide(), tmp_path / "model.pdb"))
    script = f"""
import os
from emenda.cli import main
reader, writer = os.pipe()
os.dup2(writer, 1)
os.close(reader)
main(["compare", {model!a}, "--reference", {model!a}])
"""
    done = python("-c", script, PYTHONUNBUFFERED=unbuffered)
    assert (done.returncode, done.stderr) == (141, b"")


def test_kernels_are_cached_with_a_read_only_install_and_home(tmp_path):
    """Files stand where the folders would go, which stops root as well."""
    package = tmp_path / "site" / "emenda"
    shutil.copytree(
        Path(emenda.__file__).parent, package, ignore=lambda _, names: [n for n in names if n[-3:] != ".py"]
    )
    (package / "kernel.py").write_text("import numba\n@numba.njit(cache=True)\ndef one():\n    return 1\n")
    for blocked in (package / "__pycache__", tmp_path / "home"):
        blocked.touch()
    unset = dict.fromkeys(["NUMBA_CACHE_DIR", "MPLCONFIGDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"])
    variables = unset | {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path), "PYTHONPATH": str(package.parent)}
    script = "from emenda.kernel import one; import matplotlib; print(one(), len(one.stats.cache_hits))"
    runs = [python("-c", first + script, **variables) for first in ("", "import numba; ")]
    assert [(done.stdout, done.stderr) for done in runs] == [(b"1 0\n", b""), (b"1 1\n", b"")]
    [folder] = tmp_path.glob("emenda-cache-*")
    folder.chmod(0o777)  # as if someone else could have put code there
    assert python("-c", script, **variables).stdout == b"1 0\n"


def settings_in(text, folder, monkeypatch):
    (folder / "job.toml").write_bytes(text.encode())
    monkeypatch.setattr(app, "config", read_config(folder / "job.toml", ["refine"]))
    return app.parse_args(["refine"])[1].arguments["settings"]


@pytest.mark.parametrize(
    "text",
    [
        'out = "~/x"\nensemble = ["~/a"]\ndata = ["rdc:~/b"]\nmax-hours = 2\n',
        '\ufeffOut = "~/x"\r\nensemble = "~/a"\r\n--data = \'rdc:~/b\'\r\nmax_hours = 2.0 # hours\r\n',
    ],
)
def test_a_toml_file_is_read_as_people_type_it(text, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    expected = RefineSettings(out="/home/me/x", ensemble=["/home/me/a"], data="rdc:/home/me/b", max_hours=2)
    assert settings_in(text, tmp_path, monkeypatch) == expected
    assert RefineSettings(out="~/x", ensemble=[Path("~/a")], data="rdc:~/b", max_hours=2) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time = 50ns", "line 1"),
        ("out = “x”", "straight quotes"),
        ("[refine]\nseed = 1", "[refine]"),
        ("sede = 1", "sede"),
        ("report = 1", "report"),
        ("max_hours = 1\nmax-hours = 2", "twice"),
    ],
)
def test_a_faulty_toml_file_is_refused_with_the_cause(text, words, tmp_path, cli):
    (tmp_path / "job.toml").write_text(text, "utf-8")
    status, _, error = cli("refine", "--config", tmp_path / "job.toml", "--out", tmp_path / "out")
    assert status == 2 and words in error


def test_a_tilde_that_is_no_home_stays():
    assert [with_home(name) for name in ("~draft.pdb", "a/~/b", "a~")] == ["~draft.pdb", "a/~/b", "a~"]
