"""Recordings from sound files, tables, workbooks, SPICE raw files and files of arrays, on one time axis."""

from analogbss.signals.recording._axis import RATE_OPTION
from analogbss.signals.recording._stream import Recording, Stream, read, stream

__all__ = ["RATE_OPTION", "Recording", "Stream", "read", "stream"]
