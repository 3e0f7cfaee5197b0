"""The `transistor` level: Gilbert cells, differential pairs and OTA-C integrators, with real tails and mirrors."""

from analogbss.circuit.board import Board
from analogbss.circuit.draws import Value
from analogbss.signals.stimulus import Stimulus
from analogbss.spice import behavioral
from analogbss.spice.deck import Deck
from analogbss.spice.level import Level
from analogbss.spice.transistor.blocks import add_block
from analogbss.spice.transistor.process import prepare


def _add_circuit(deck: Deck, board: Board, stimulus: Stimulus, channels: list[str]) -> dict[str, Value]:
    prepare(deck, board)
    return behavioral.add_circuit(deck, board, stimulus, channels, add_block)


LEVEL = Level(_add_circuit, steps_per_period=60, options="method=gear reltol=1e-4 tnom=25", contact=5e-3)
