import gc
import os
import shutil
from pathlib import Path

import pytest

import analogbss as ab
import analogbss.jit.library  # Before any test moves the cache, so that all share their machine code.
from analogbss.cli import main

gc.set_threshold(50_000)  # At the default of 700, the many objects of figures and decks are scanned over and over.


@pytest.fixture(scope="session")
def data():
    """The folder of other people's recordings, which the repository does not hold."""
    folder = os.environ.get("ANALOGBSS_TEST_DATA")
    if not folder:
        pytest.skip("ANALOGBSS_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def installed():
    """Gives a program's path. If it is missing the test is skipped, but in CI it fails."""

    def find(name):
        path = shutil.which(name)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture(scope="session")
def ngspice(installed):
    return installed(os.environ.get("ANALOGBSS_NGSPICE", "ngspice"))


@pytest.fixture
def run(request):
    """`ab.simulate`, which needs ngspice only for the spice engine."""

    def simulate(design, engine):
        if engine == "spice":
            request.getfixturevalue("ngspice")
        return ab.simulate(design, engine)

    return simulate


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder, and gives (exit status, standard output, standard error)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def call(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return ending.value.code, *capsys.readouterr()

    return call
