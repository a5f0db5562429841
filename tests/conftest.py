import os
import tarfile
from pathlib import Path

import pytest
from filelock import FileLock

from emenda.cli import main

DATA = Path(os.environ.get("EMENDA_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which the repository does not hold."""
    if not DATA.is_dir():
        pytest.skip("the public test data are absent: set EMENDA_TEST_DATA")
    return DATA


@pytest.fixture(scope="session")
def unpacked(data, tmp_path_factory):
    """`unpacked("casp/T0967")` is that archive's folder, unpacked once for all test processes."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "unpacked"
    root.mkdir(exist_ok=True)

    def unpack(name):
        folder = root / Path(name).name
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                with tarfile.open(data / f"{name}.tar.xz") as archive:
                    archive.extractall(root, filter="data")
        return folder

    return unpack


@pytest.fixture
def cli(capsys):
    """Run the command in this process: `status, out, err = cli("score", path)`."""

    def run(*arguments):
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
