"""Writing results: whole or not at all, never over an input, and with users' text kept as text.

A link is followed. A pipe or a device is written to, and is never replaced or removed.
"""

import csv
import errno
import io
import math
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from analogbss.errors import InputError, SpiceMissingError, WriteError

_PRINTED_TO = (1, 2)


class _Job:
    """The names that a job has claimed, and the finished drafts of those that it has written."""

    def __init__(self, folders: ExitStack) -> None:
        self.folders = folders
        self.claimed: set[Path] = set()
        self.drafts: dict[Path, Path] = {}

    def deliver(self) -> None:
        streams = [path for path in self.drafts if is_stream(path)]
        for path, draft in self.drafts.items():
            if path not in streams:
                with _writing(path):
                    _move(draft, path.resolve())
        discard(self.claimed - self.drafts.keys())
        for path in streams:  # Last, since a reader may keep us waiting, or leave.
            with _writing(path):
                _copy_to_stream(self.drafts[path], path)


_job: ContextVar[_Job | None] = ContextVar("job", default=None)
_cleaning: ContextVar[list[Callable[[], None]] | None] = ContextVar("cleaning", default=None)


@contextmanager
def together() -> Iterator[None]:
    """The names claimed in the block hold the files of one run, and never those of two.

    Its files appear when it ends, and an earlier run's go, as they do if it fails. A job that is refused,
    interrupted or unable to write says nothing against the earlier run, and changes nothing.
    """
    if _job.get():
        yield
        return
    with ExitStack() as stack:
        job = _Job(stack)
        stack.callback(_job.reset, _job.set(job))
        try:
            yield
        except (InputError, SpiceMissingError, WriteError):
            raise
        except Exception:
            with suppress(WriteError):  # The job's own failure matters more.
                discard(job.claimed)
            raise
        job.deliver()


def claim(outputs: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Name every file that a job may write. Call before the work starts, so that a slip costs nothing."""
    outputs, inputs = list(outputs), [source for source in inputs if os.path.exists(source)]  # noqa: PTH110
    job = _job.get()
    places: dict[Path, Path] = {}
    for output in outputs:
        try:
            reached = _reached(output)
            if reached.is_dir():
                raise InputError(f"{output} is a folder. Give the name of a file to write.")
            if reached.exists() and any(map(reached.samefile, inputs)):
                raise InputError(f"{output} is an input of this job. Write the result under another name.")
            if not (job and output in job.claimed):
                _try_writing(reached)
        except OSError as error:
            raise InputError(f"Cannot write {output}: {error.strerror or error}. Choose another place.") from error
        if not is_stream(output):
            place = output.resolve()
            for taken, other in places.items():
                if place.is_relative_to(taken) or taken.is_relative_to(place):
                    raise InputError(f"{other} and {output} need the same place. Give each a file of its own.")
            places[place] = output
    if job:
        job.claimed.update(outputs)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a draft of the same name. It goes to `path` if the block succeeds; if claimed, when its job ends."""
    with ExitStack() as stack:
        job, alone = _job.get(), _Job(stack)
        job = job if job and path in job.claimed else alone
        with _writing(path):
            draft = job.folders.enter_context(_draft_folder(path)) / path.name
            yield draft
        job.drafts[path] = draft
        alone.deliver()


def discard(paths: Iterable[Path]) -> None:
    """Remove an earlier run's files. A link stays, so that the next run writes through it again."""
    for path in paths:
        with _writing(path):
            if not is_stream(path):
                path.resolve().unlink(missing_ok=True)
            elif path.is_fifo():
                with suppress(OSError):  # Or its reader, if it has one, would wait for ever.
                    os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))


@contextmanager
def cleaning_up_last() -> Iterator[None]:
    """Put off each `clean_up` until the block has succeeded."""
    actions: list[Callable[[], None]] = []
    token = _cleaning.set(actions)
    try:
        yield
    finally:
        _cleaning.reset(token)
    for action in actions:
        action()


def clean_up(action: Callable[[], None]) -> None:
    """For removing finished work, which is worth keeping until its result is safely written."""
    actions = _cleaning.get()
    action() if actions is None else actions.append(action)


def is_stream(path: Path) -> bool:
    """A pipe, a device, or a link to an open file: one that this process prints to, or one with no name."""
    try:
        mode = _reached(path).stat().st_mode
    except FileNotFoundError:
        return False
    if stat.S_ISREG(mode):
        return path.is_symlink() and (_descriptor(path) is not None or not path.resolve().exists())
    return not stat.S_ISDIR(mode)


def has_room_beside(path: Path) -> bool:
    """A stream with no suffix is most likely the system's, and its folder is no place for results."""
    with suppress(OSError):
        return bool(path.suffix) or not is_stream(path)
    return True


def _reached(path: Path) -> Path:
    """`missing/../name` does not exist, and yet writing to it would land on `name`."""
    return path if path.exists() else Path(os.path.realpath(path))


def _descriptor(path: Path) -> int | None:
    for descriptor in _PRINTED_TO:
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another place."
        ) from error


@contextmanager
def _draft_folder(path: Path) -> Iterator[Path]:
    """On the target's own disk, so that a move is atomic, and in a folder that exists, so that none is left."""
    near = None if is_stream(path) else _nearest_folder(path)
    with tempfile.TemporaryDirectory(prefix=".analogbss-", dir=near, ignore_cleanup_errors=True) as name:
        yield Path(name)


def _nearest_folder(path: Path) -> Path:
    place = path.resolve()
    return next((folder for folder in place.parents if folder.exists()), place.parent)


def _try_writing(path: Path) -> None:
    """Permissions alone do not tell of a full disk, a name that is too long, or a folder that takes no files."""
    if path.is_socket() and _descriptor(path) is None:
        raise OSError("It is a socket")
    if path.exists() and not os.access(path, os.W_OK):
        raise OSError(os.strerror(errno.EACCES))
    with _draft_folder(path) as folder:
        trial = folder / (path.name if is_stream(path) else path.resolve().relative_to(_nearest_folder(path)))
        trial.parent.mkdir(parents=True, exist_ok=True)
        trial.write_bytes(b"\n")


def _move(draft: Path, place: Path) -> None:
    with suppress(FileNotFoundError):
        old = place.stat()
        if hasattr(os, "chown"):
            for owner in ((-1, old.st_gid), (old.st_uid, -1)):  # Only root may keep another's file theirs.
                with suppress(OSError):
                    os.chown(draft, *owner)
        with suppress(OSError):  # Not every disk has modes.
            draft.chmod(stat.S_IMODE(old.st_mode))
    place.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(place)


def _copy_to_stream(draft: Path, path: Path) -> None:
    descriptor = _descriptor(path)  # Opening it afresh would empty a log that the shell is adding to.
    sink = _reached(path).open("wb") if descriptor is None else os.fdopen(descriptor, "wb", closefd=False)
    with sink, draft.open("rb") as source:
        shutil.copyfileobj(source, sink)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        _print_csv(file, header, rows)


def csv_text(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    _print_csv(text := io.StringIO(), header, rows)
    return text.getvalue()


def _print_csv(file: io.TextIOBase, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.10g}"
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value  # A spreadsheet would run it as a formula.
    return value


def one_line(text: str) -> str:
    """Text that cannot leave the comment or title that it is put in."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def keep(path: Path, data: bytes) -> None:
    """Write a file of the program's own cache: whole or not at all, and apart from the files of any job."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}.draft")
    draft.write_bytes(data)
    draft.replace(path)
