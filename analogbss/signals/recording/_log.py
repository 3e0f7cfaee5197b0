"""What a program prints and a terminal adds, such as `10:11:12.000 -> A0:514, A1:421`, as rows of a plain table."""

import re
from dataclasses import dataclass

from analogbss.signals.recording._clock import STAMP

# A bare stamp and a space open a row only where something other than spaces parts its numbers.
_STAMPED = re.compile(
    rf"(?:(?P<marked>{STAMP}) *-?>|\[(?P<bracketed>{STAMP})\]|(?P<bare>{STAMP}):?(?= +-?[\w.:=]+[,;\t] ?-?\w)) +"
)
_LABEL = re.compile(r"[\"'>]?(?<![^\s,;|\"'>])([^\W\d][\w()\[\]]{0,40}(?: \d\d?)?)[\"']? ?[:=] *(?=[+-]?\.?\d)(?!\d+:)")
_ENCLOSED = re.compile(r"[(\[{<](.*)[)\]}>],?\s*")


@dataclass(frozen=True)
class Log:
    """The dressing that most rows of a file have. A plain table has none."""

    stamped: bool = False
    enclosed: bool = False
    labels: tuple[str, ...] = ()

    def plain(self, lines: list[str]) -> list[str]:
        return lines if self == Log() else [self._plain(line) for line in lines]

    def _plain(self, line: str) -> str:
        if self.stamped and (stamp := _STAMPED.match(line)):
            line = line[stamp.end() :]
        if self.enclosed and (inside := _ENCLOSED.fullmatch(line)):
            line = inside[1] + "\n"
        # A row with other labels keeps them, and is refused: its numbers are not those of these columns.
        return _LABEL.sub("", line) if self.labels and tuple(_LABEL.findall(line)) == self.labels else line


def stamp_of(line: str) -> str:
    stamp = _STAMPED.match(line)
    return stamp["marked"] or stamp["bracketed"] or stamp["bare"] if stamp else ""


def find_log(head: list[str]) -> Log:
    rows = [line for line in head if line.strip() and len(line) < 2000][-50:]
    most = max(len(rows) / 2, 1)
    stamped = sum(bool(_STAMPED.match(row)) for row in rows) > most
    enclosed = sum(bool(_ENCLOSED.fullmatch(row)) for row in Log(stamped).plain(rows)) > most
    labels = [tuple(_LABEL.findall(row)) for row in Log(stamped, enclosed).plain(rows)]
    usual = max(labels, key=labels.count, default=())
    return Log(stamped, enclosed, usual if labels.count(usual) > most else ())
