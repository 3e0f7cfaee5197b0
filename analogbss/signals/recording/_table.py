"""Delimited text, as scopes, simulators and spreadsheets save it."""

import codecs
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from analogbss.errors import InputError
from analogbss.signals.recording import _clock, _titles
from analogbss.signals.recording._body import Body
from analogbss.signals.recording._contents import Column, Contents
from analogbss.signals.recording._layout import (
    CLOCK,
    EMPTY,
    TEXT,
    Layout,
    find_layout,
    find_titles,
    header_lines,
    pick,
    split,
    units_among_settings,
    units_beside,
)
from analogbss.signals.recording._log import Log, find_log
from analogbss.signals.recording._stated import stated_in
from analogbss.signals.recording._steps import FEWEST_TO_JUDGE
from analogbss.signals.recording.raw import last_run_note

_HEAD_LINES = 1000
_LONGEST_LINE = 120_000
_BLOCK = 2**17  # characters
_IN_DECIBELS = re.compile(r"\b(?:values|samples|data|units?)\b[^\d\n]{0,12}\bdB|\bdB(?:FS)? scale", re.IGNORECASE)
_INTERLEAVED = re.compile(r"alternate (?:lines|rows)|interleaved", re.IGNORECASE)


def read_table(path: Path) -> Contents:
    with path.open("rb") as binary:
        wide = binary.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    with path.open(encoding="utf-16" if wide else "utf-8-sig", errors="replace") as file:
        return read_text(file)


def read_text(file: TextIO) -> Contents:
    blocks = _blocks(file)
    opening = next(blocks, []) + next(blocks, [])
    if not opening:
        raise InputError("the file is empty. Save the recording again.")
    log = find_log(opening[:_HEAD_LINES])
    head = log.plain(opening[:_HEAD_LINES])
    layout = find_layout(head)
    header = header_lines(head, layout)
    stated, notes = stated_in(header, layout.decimal_comma)
    _refuse_by_header(header, layout)
    columns = _columns(head, layout, log)

    body = Body(layout, log, columns, head[: layout.first], units_beside(head[layout.first], layout))
    for lines in itertools.chain([opening[layout.first :]], blocks):
        body.add(lines)
    rows, numbers = np.concatenate(body.values), np.concatenate(body.numbers)
    kept = [columns[k] for k in layout.columns]
    _refuse_by_shape(rows, numbers, kept)
    if body.clocks:
        own = Column("") if log.stamped or layout.clock is None else columns[layout.clock]
        at = sum(column.number < own.number for column in kept)
        rows = np.insert(rows, at, _clock.elapsed(np.array(body.clocks), body.dates), axis=1)
        kept.insert(at, Column(own.name, _titles.CLOCK, own.number))

    if body.steps:
        first = np.searchsorted(numbers, body.steps[-1])
        rows, numbers = rows[first:], numbers[first:]
        notes.append(last_run_note(len(body.steps) + 1))
    if body.page_break:
        notes.append(f"The header is repeated at row {body.page_break}, and the samples are read on past it.")
    if body.footer:
        notes.append(f"From row {body.footer[0]} on there are no samples, and nothing is read.")
    for k, (kind, cell) in enumerate(itertools.zip_longest(layout.kinds, split(head[layout.first], layout.delimiter))):
        if k in body.sparse:
            notes.append(f"Most rows have no number in {columns[k]}, so it is left out.")
        elif kind in (TEXT, CLOCK) and k != layout.clock:
            notes.append(f"There is text in {columns[k]}, such as {cell!r:.40}, so it is left out.")
        elif kind == EMPTY and columns[k].name and not stated.rate:
            notes.append(f"No numbers are in {columns[k]}, so it is left out.")
    return Contents(rows, tuple(kept), stated, tuple(notes), lambda k: f"row {numbers[k]}")


def _refuse_by_header(header: list[str], layout: Layout) -> None:
    for line in header:
        if _IN_DECIBELS.search(line):
            raise InputError(
                f"its header, {line.strip()!r:.80}, says that the values are in dB, so their signs are lost. "
                "Export them on a linear scale."
            )
        if len(layout.columns) < 3 and (words := _INTERLEAVED.search(line)):
            raise InputError(f"its header says that the channels take turns ({words[0]!r}). Export them side by side.")


def _refuse_by_shape(rows: np.ndarray, numbers: np.ndarray, columns: list[Column]) -> None:
    """Channels that are not side by side, where no words say so. `numbers` are those of the rows in the file."""
    if len(columns) > max(FEWEST_TO_JUDGE, 2 * len(rows)) and not any(column.name for column in columns):
        raise InputError(
            f"it has {len(rows)} rows of {len(columns):,} numbers, as when each channel is saved as a row. "
            "Save each channel as a column."
        )
    starts = np.flatnonzero(np.diff(numbers) > 1) + 1
    lengths = np.diff([0, *starts, len(rows)])
    if len(columns) == 1 and starts.size and lengths.min() == lengths.max() >= FEWEST_TO_JUDGE:
        raise InputError(
            f"row {numbers[starts[0]]} starts a second block of {lengths[0]:,} samples, as when channels are saved one "
            "after the other. Save the channels side by side, or each block in a file of its own."
        )


def _columns(head: list[str], layout: Layout, log: Log) -> list[Column]:
    """One for each cell of a row."""
    every = list(range(len(layout.kinds)))
    if len(log.labels) == len(layout.columns):
        labels = dict(zip(layout.columns, log.labels, strict=True))
        titles = [_titles.split_title(labels.get(k, "")) for k in every]
    else:
        names, units = find_titles(head, layout)
        titles = list(zip(pick(names, every), pick(units, every), strict=True))
    for k, unit in units_among_settings(head, layout).items():
        name, own = titles[k]
        if not (own or _titles.hints_at_time(name, "") or _titles.hints_at_count(name)):
            titles[k] = name, unit
    for k, unit in units_beside(head[layout.first], layout).items():
        if len(unit) > 1:  # One letter may be a flag, and would scale nothing.
            titles[k] = titles[k][0], unit
    return [Column(name, unit, number) for number, (name, unit) in enumerate(titles, 1)]


def _blocks(file: TextIO) -> Iterator[list[str]]:
    """Whole lines, a block at a time. Only the file's last line can lack its line break."""
    while text := file.read(_BLOCK) + file.readline(_LONGEST_LINE):
        *whole, rest = text.replace("\x1a", "").split("\n")  # DOS marks the end of a file with Ctrl-Z.
        lines = [line + "\n" for line in whole] + [rest] * bool(rest)
        if "\0" in text:
            raise InputError("this is not text, and its suffix is not that of a known format. Export it as CSV or WAV.")
        if max(map(len, lines), default=0) >= _LONGEST_LINE:
            raise InputError(f"a row has over {_LONGEST_LINE:,} characters. Save a row for each time.")
        yield lines
