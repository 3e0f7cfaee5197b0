"""Where the tasks of a long job run: on threads here, or on a Dask cluster; and where finished ones are kept."""

import contextlib
import functools
import hashlib
import os
import threading
import zipfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from analogbss import blas, files, progress
from analogbss.design.design import Design
from analogbss.engines.blocks.batch import Arrays
from analogbss.errors import InputError, RunError

MOST_WORKERS = 1024
_CONNECT_TIMEOUT = 10


@dataclass(frozen=True)
class Task:
    """`name` must say everything that the result depends on. It is asked for only if results are kept."""

    run: Callable[[], Arrays]
    name: Callable[[], str]


@dataclass
class WorkerPool:
    submit: Callable[[Callable[[], Any]], Future]
    size: int
    keep: Path | None
    resumed: int = 0
    _kept: set[Path] = field(default_factory=set)

    def results(self, tasks: Iterable[Task]) -> Generator[Arrays, None, None]:
        """In the tasks' order, with only a few of them under way at a time."""
        waiting: deque[Future] = deque()
        try:
            for task in tasks:
                waiting.append(self._start(task))
                if len(waiting) >= 4 * self.size:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.cancel()

    @contextlib.contextmanager
    def started(self, task: Task | None) -> Iterator[Callable[[], Arrays]]:
        """Runs a task beside the enclosed work, and gives the call that waits for its result."""
        future = self._start(task) if task else None
        try:
            yield future.result if future else dict
        finally:
            if future:
                future.cancel()

    def _start(self, task: Task) -> Future:
        if self.keep is None:
            return self.submit(task.run)
        path = self.keep / f"{hashlib.blake2b(task.name().encode(), digest_size=16).hexdigest()}.npz"
        self._kept.add(path)
        saved: Future = Future()
        with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path) as stored:
            saved.set_result(dict(stored))
            self.resumed += 1
            return saved
        running = self.submit(task.run)
        running.add_done_callback(functools.partial(_save, path, saved))
        saved.add_done_callback(lambda _: running.cancel())
        return saved

    def discard_kept(self) -> None:
        for path in self._kept:
            with contextlib.suppress(OSError):  # A cache that cannot be written must not fail a finished job.
                path.unlink()
        if self.keep:
            with contextlib.suppress(OSError):
                self.keep.rmdir()


def _save(path: Path, saved: Future, finished: Future) -> None:
    if finished.cancelled() or not saved.set_running_or_notify_cancel():
        return
    if error := finished.exception():
        saved.set_exception(error)
        return
    # Being unable to keep a batch costs only the chance to resume.
    with contextlib.suppress(RunError), files.atomic(path) as draft:
        np.savez(draft, **finished.result())
    saved.set_result(finished.result())


@contextlib.contextmanager
def pool(workers: int | None = None, scheduler: str | None = None, keep: Path | None = None) -> Iterator[WorkerPool]:
    """Results are kept in the folder `keep` until the whole block has succeeded, or `files.cleaning_up_last` has."""
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise InputError(f"workers must be from 1 to {MOST_WORKERS}, not {workers}.")
    with _cluster(scheduler) if scheduler else _threads(workers or _cores()) as (submit, size):
        running = WorkerPool(submit, size, keep and Path(keep))
        yield running
    files.clean_up(running.discard_kept)


def fingerprint(design: Design) -> str:
    """Changes with the design, with the files that it reads, and with this package's code."""
    stamps = [(str(path), path.stat().st_mtime_ns) for path in (*design.files, *_source_files())]
    return hashlib.blake2b(f"{design.model_dump_json()} {stamps}".encode()).hexdigest()


@functools.cache
def _source_files() -> list[Path]:
    package = Path(__file__).parents[1]
    return sorted(path for path in package.rglob("*") if path.suffix in (".py", ".toml"))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def _threads(workers: int) -> Iterator[tuple[Callable[..., Future], int]]:
    """The compiled engine releases the GIL, so threads do as well as processes and start at no cost."""
    stopping = threading.Event()

    def stop_if_asked(task: str, fraction: float) -> None:
        if stopping.is_set():
            raise CancelledError

    def attend(run: Callable[[], Arrays]) -> Arrays:
        with progress.listening(stop_if_asked):
            return run()

    with blas.one_thread(), ThreadPoolExecutor(workers) as executor:
        try:
            yield lambda run: executor.submit(attend, run), workers
        finally:
            stopping.set()
            executor.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[tuple[Any, int]]:
    try:
        import distributed
    except ImportError:
        raise InputError('A scheduler needs Dask. Install it with pip install ".[cluster]".') from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}. Check the address.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_TIMEOUT)
            yield client.get_executor(pure=False).submit, sum(client.nthreads().values())
        except (distributed.KilledWorker, CancelledError, TimeoutError, OSError) as error:
            raise RunError(f"The cluster at {address} failed: {error}. Check its workers, and run again.") from error
