"""Runs the real ngspice, and believes only a run that proves itself.

ngspice can exit with 0 after an abort, a missing file or a misnamed node. A run counts only if it exits
with 0, logs no error, reaches its stop time and has every value finite.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from analogbss.errors import InputError, SpiceError, SpiceMissingError
from analogbss.quantities import parse, show
from analogbss.signals.recording import raw
from analogbss.signals.waves import Floats
from analogbss.spice import guard
from analogbss.spice.deck import Deck
from analogbss.spice.dialects import NGSPICE

PROGRAM_VARIABLE = "ANALOGBSS_NGSPICE"
PATIENCE_VARIABLE = "ANALOGBSS_NGSPICE_TIMEOUT"
_PATIENCE = "60s"
_REMEDY = "Write the deck with `analogbss netlist` to look into it."
_POLL = 0.05
_DYING = 2.0
_CHUNK_BYTES = 1 << 22
_FAULT = re.compile(
    r"^\W*(fatal|error|cannot open|unknown|undefined)|too small|aborted|non-existent node|cannot open file",
    re.I,
)
_USERS_WORDS = re.compile(r"Circuit:.*|\S+ -?\d[\d.e+-]*")  # The title, and a node beside its first voltage.


def find() -> str:
    # On Windows, plain ngspice opens a window and keeps its log there.
    name = os.environ.get(PROGRAM_VARIABLE, "ngspice_con" if sys.platform == "win32" else "ngspice")
    if program := shutil.which(name):
        return str(Path(program).absolute())
    raise SpiceMissingError(
        f"{name} was not found. Install it (apt install ngspice, or conda install -c conda-forge ngspice), "
        f"or set {PROGRAM_VARIABLE} to its path."
    )


def version() -> str:
    try:
        banner = subprocess.run(
            [find(), "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=False
        ).stdout
    except (SpiceMissingError, OSError, subprocess.TimeoutExpired):
        return "unknown"
    found = re.search(rb"ngspice-([\w.+]+)", banner)
    return found[1].decode() if found else "unknown"


def simulate(deck: Deck | str, nodes: Sequence[str], stop: float) -> Floats:
    """The whole transient, as rows of time and the voltages of `nodes`."""
    return np.concatenate(list(stream(deck, nodes, stop)))


def stream(
    deck: Deck | str, nodes: Sequence[str], stop: float, most_points: float = np.inf, remedy: str = _REMEDY
) -> Generator[Floats, None, None]:
    """The same rows, a chunk at a time while ngspice runs. They count only if the iterator ends normally.

    Closing the iterator ends ngspice and removes its files.
    """
    program, patience = find(), parse(os.environ.get(PATIENCE_VARIABLE, _PATIENCE), "s")
    saves = "".join(f".save v({node})\n" for node in nodes)
    text = re.sub(r"^\.end\s*\Z", lambda end: saves + end[0], str(deck), flags=re.M | re.I)
    mode = NGSPICE.pspice.split() if isinstance(deck, Deck) and deck.holds_models else []
    reached, points = 0.0, 0
    try:
        with tempfile.TemporaryDirectory(prefix="analogbss-") as name, contextlib.ExitStack() as stack:
            folder = Path(name)
            watch = stack.enter_context(guard.guarding(folder))
            (folder / "deck.cir").write_text(text, encoding="utf-8")
            for file, write in (deck.data_files if isinstance(deck, Deck) else {}).items():
                write(folder / file)
            (folder / "out.raw").touch()
            process = stack.enter_context(_started([program, *mode], folder))
            watch(process.pid)
            output = stack.enter_context((folder / "out.raw").open("rb"))
            problem, heard = "", time.monotonic()
            for rows in _follow(output, process, nodes):
                if len(rows) and not np.isfinite(rows).all():
                    problem = "gave values that are not finite"
                elif len(rows):
                    reached, points = rows[-1, 0], points + len(rows)
                    yield rows
                    heard = time.monotonic()
                if time.monotonic() - heard > patience:
                    problem = f"gave no result for {show(patience, 's')} (see {PATIENCE_VARIABLE})"
                if points > most_points:
                    problem = f"crawled through {points:,} time points"
                if problem:
                    break
            faults = _faults((folder / "log").read_text(encoding="utf-8", errors="replace"))
            problem = problem or _verdict(process.returncode, faults, reached >= stop * (1 - 1e-9))
    except OSError as error:
        raise SpiceError(
            f"ngspice could not be run: {error.strerror}. Check {program}, and the free disk space."
        ) from error
    if problem:
        cause = f" Its log says: {' | '.join(faults[:3]).rstrip('.')}." if faults else ""
        raise SpiceError(
            f"ngspice {problem}, having reached {show(reached, 's')} of {show(stop, 's')}.{cause} {remedy}"
        )


@contextlib.contextmanager
def _started(program: Sequence[str], folder: Path) -> Iterator[subprocess.Popen]:
    command = [*program, "-n", "-b", "-r", "out.raw", "deck.cir"]
    environment = os.environ | {"SPICE_ASCIIRAWFILE": "0", "OMP_NUM_THREADS": "1"}
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        # The program may be a wrapper script, so its children go too, even if it has itself ended.
        with contextlib.suppress(OSError):
            os.killpg(process.pid, 9) if hasattr(os, "killpg") else process.kill()
        # An interrupt inside Popen can leave its lock held, and a wait with no limit would never end.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_DYING)


def _follow(output: BinaryIO, process: subprocess.Popen, nodes: Sequence[str]) -> Iterator[Floats]:
    """Rows as they are written, and an empty chunk for each wait that brought none."""
    header, ended = None, False
    while not ended:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_POLL)
        ended = process.returncode is not None
        yield np.empty((0, len(nodes) + 1))
        try:
            header = header or raw.read_header(output)
        except InputError:  # Not all written yet, or never to be; the verdict tells which.
            output.seek(0)
            continue
        names = [name.lower() for name in header.names]
        if missing := [node for node in nodes if f"v({node})" not in names]:
            raise SpiceError(f"ngspice's result has no node {missing[0]}. Check the pins of the subcircuits.")
        columns = [0, *(names.index(f"v({node})") for node in nodes)]
        size = header.dtype.itemsize
        while count := min(os.fstat(output.fileno()).st_size - output.tell(), _CHUNK_BYTES) // size:
            yield np.frombuffer(output.read(count * size), "<f8").reshape(count, -1)[:, columns]


def _faults(log: str) -> list[str]:
    """Lines that report an error, each with the line after it, which often holds the cause."""
    lines = [" ".join(line.split()) for line in log.splitlines() if line.strip()]
    return [
        " ".join(lines[k : k + 3 if line.endswith(":") else k + 1])[:300]
        for k, line in enumerate(lines)
        if _FAULT.search(line) and not _USERS_WORDS.fullmatch(line)
    ]


def _verdict(status: int, faults: list[str], finished: bool) -> str:
    if status < 0:
        return f"was killed by signal {-status}"
    if status or faults:
        return "failed"
    return "" if finished else "stopped early"
