"""Sound files, which stay on disk until a part of them is asked for."""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from analogbss.errors import InputError
from analogbss.signals.recording._contents import Contents, Rows, Stated, check_size, numbered

SUFFIXES = ".wav .wave .w64 .rf64 .flac .ogg .oga .opus .mp3 .aif .aiff .aifc .au .caf"

# libsndfile reads a cut-off file as a shorter one, and says so only in its log.
_SHORT_DATA = re.compile(r"^\s*(?:data|SSND|Data Size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_UNKNOWN_SIZE = 0x7F000000  # Programs that write to a pipe declare this many bytes or more.


def read_sound(path: Path) -> Contents:
    with _opened(path) as file:
        short = _SHORT_DATA.search(file.extra_info)
        if short and int(short[2]) < int(short[1]) < _UNKNOWN_SIZE:
            raise _cut_off(file.frames)
        rows: Rows = _SoundRows(path.absolute(), (file.frames, file.channels))
        # After a seek, a lossy decoder may give other samples than it does when it reads from the start.
        if file.format in ("OGG", "MP3") or not file.seekable():
            check_size(file.frames, file.channels)
            rows = file.read(file.frames, always_2d=True)
        return Contents(rows, numbered([""] * file.channels), Stated(float(file.samplerate)), only_signals=True)


@dataclass(frozen=True)
class _SoundRows:
    path: Path
    shape: tuple[int, int]

    def __getitem__(self, rows: slice, /) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        with _opened(self.path) as file:
            file.seek(start)
            values = file.read(stop - start, always_2d=True)
        if len(values) < stop - start:
            raise _cut_off(start + len(values))
        return values


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import soundfile

    try:
        with _with_its_length(path) as source, soundfile.SoundFile(source) as file:
            yield file
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise InputError(f"the sound cannot be read ({cause}). Save it again as WAV or FLAC.") from error


@contextmanager
def _with_its_length(path: Path) -> Iterator[Path | mmap.mmap]:
    """A WAV file that went through a pipe, or was never closed, declares no samples. They reach to its end."""
    with path.open("rb") as file:
        head, size = file.read(4096), path.stat().st_size
        chunk = head.find(b"data\0\0\0\0")
        declared = int.from_bytes(head[4:8], "little") + 8
        if not (head.startswith(b"RIFF") and chunk > 0 and declared <= chunk + 8 < size):
            yield path
            return
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as mended:
            for at in (4, chunk + 4):
                mended[at : at + 4] = min(size - at - 4, 2**32 - 1).to_bytes(4, "little")
            yield mended


def _cut_off(samples: int) -> InputError:
    return InputError(f"the file is cut off after sample {samples}. Copy or save it again.")
