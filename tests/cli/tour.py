"""A short tour through every dependency. `.ci/lowest` names this file, and the suite does not collect it."""

import json
from pathlib import Path

import distributed
import pytest

import analogbss as ab
from analogbss import progress


def test_check_and_its_report(command, ngspice):
    status, out, _ = command("check", "recurrent", "--out", "report")
    assert (status, "PASS" in out) == (0, True)
    assert "<svg" in Path("report/report.html").read_text(encoding="utf-8")


def test_a_figure_in_every_format(command):
    assert command("figures", "signals", "--out", ".")[0] == 0
    assert sorted(path.suffix for path in Path().glob("signals.*")) == [".csv", ".pdf", ".png", ".svg"]


def test_a_sweep_on_a_cluster(command):
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        status, out, _ = command(
            "sweep", "recurrent", "--vary", "seed=1,2", "--scheduler", cluster.scheduler_address, "--json"
        )
    assert (status, [point["outcome"] for point in json.loads(out)["points"]]) == (0, ["completed"] * 2)


def test_a_monte_carlo_resumes(tmp_path):
    def interrupt(task, fraction):
        if fraction >= 0.5:
            raise KeyboardInterrupt

    design = ab.load("recurrent", {"duration": 0.2, "hardware.multiplier.offset": {"sigma": "0.5mV"}})
    with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        ab.montecarlo(design, 640, workers=1, keep=tmp_path)
    resumed = ab.montecarlo(design, 640, workers=1, keep=tmp_path)
    assert (resumed.trials, any(note.startswith("Resumed") for note in resumed.notes)) == (640, True)
