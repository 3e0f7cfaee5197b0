"""Makers' models as the witness: `blocks` with the parts that `characterize` gives, against the deck with the model.

    python benchmarks/models.py FOLDER [DURATION] [NAME ...]

FOLDER holds the makers' files, which this repository does not. The exit status is 1 if a row misses a target.
"""

import sys
import tempfile
from pathlib import Path

from harness import report

import analogbss as ab
from analogbss.analysis.check import weight_gap

OPAMP = "in+ in- vcc vee out", "opamp"
MULTIPLIER = "x1 x2 y1 y2 vee z out vcc", "multiplier"
MODELS = {
    "TL072": ("tl072.mod", *OPAMP),
    "OPA277": ("opa277.lib", *OPAMP),
    "OPA171": ("OPA171.txt", *OPAMP),
    "OPAx277": ("TI_OPAx277.LIB", *OPAMP),
    "TL07XH_TL08XH": ("TI_tl07xh_tl08xh.lib", *OPAMP),
    "AD633": ("ad633.sub", *MULTIPLIER),
    "AD633J": ("ad633j.lib", *MULTIPLIER),
}
BOARDS = [*MODELS, "AD633J+TL072", "AD633+OPAx277"]
MOST_GAP, MOST_DB = 0.01, 1.0


def compare(folder: Path, duration: str, board: str) -> list[str]:
    """The `board` example, with these chips in place of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        parts = "ad633-tl072"
        for name in board.split("+"):
            file, pins, kind = MODELS[name]
            out = Path(scratch, f"{name}.toml")
            ab.characterize(folder / file, name, pins, kind, base=parts, out=out)
            parts = str(out)
        design = ab.load("board", {"duration": duration, "hardware.parts": parts})
        blocks = ab.simulate(design, "blocks")
        try:
            deck = ab.simulate(design, "spice", level="opamp")
        except ab.SpiceError as error:
            return [board, "", "", "", str(error)]
    gap, scores = weight_gap(blocks, deck), [trace.separation_db for trace in (blocks, deck)]
    met = gap < MOST_GAP and abs(scores[0] - scores[1]) < MOST_DB
    return [board, f"{gap:.2%}", *(f"{score:.2f} dB" for score in scores), "yes" if met else "no"]


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    duration = sys.argv[2] if len(sys.argv) > 2 else "0.5s"
    rows = [compare(Path(sys.argv[1]), duration, board) for board in sys.argv[3:] or BOARDS]
    report(
        f"The board example over {duration} (target: 1% and 1 dB)",
        ["models", "weight gap", "blocks", "deck", "met"],
        rows,
    )
    sys.exit(any(row[-1] != "yes" for row in rows))
