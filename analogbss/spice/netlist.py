"""A whole deck for a board: its sources, its blocks at the chosen level, and the analysis."""

from analogbss.circuit.board import Board
from analogbss.signals.stimulus import Stimulus
from analogbss.spice import models, opamp
from analogbss.spice.deck import Deck, number
from analogbss.spice.dialects import dialect_named
from analogbss.spice.levels import level_named
from analogbss.spice.sources import add_stimulus

# Up to here a sampled wave is written into the deck, which then runs with no other file.
MOST_INLINE_SAMPLES = 250_000


def build(
    board: Board,
    stimulus: Stimulus,
    title: str,
    level: str = "behavioral",
    most_inline: int = MOST_INLINE_SAMPLES,
    steps_per_period: float | None = None,
    dialect: str = "ngspice",
) -> Deck:
    chosen, deck = level_named(level), Deck(f"{title}, {level} level", dialect_named(dialect))
    deck.power_on = models.power_on_time(board, stimulus) if chosen is opamp.LEVEL else 0.0
    deck.describe(
        "A node carries its value in the equations times its scale, in volts per unit:",
        *_scale_lines(board),
    )
    initial = chosen.add_circuit(deck, board, stimulus, add_stimulus(deck, stimulus, most_inline))
    deck.largest_step = float(f"{stimulus.period / (steps_per_period or chosen.steps_per_period):.3g}")
    temperature = {"temp": number(board.ambient.temperature)}
    options = dict(option.split("=") for option in chosen.options.split()) | (models.OPTIONS if deck.power_on else {})
    deck.raw_spice = f"* Made by analogbss. Run it with: {deck.command}\n{deck.raw_spice}"
    if deck.power_on:
        deck.describe(f"It starts from power-on, with its weights held. Ignore the first {number(deck.power_on)} s.")
    deck.commands += [
        *(f".ic v({node.replace('.', deck.dialect.inside)})={number(volts)}" for node, volts in initial.items()),
        *deck.dialect.options(options | temperature),
        "* The last number is the largest step. Left to choose, SPICE ends far from the right weights.",
        models.transient(deck, stimulus.duration),
    ]
    return deck


def _scale_lines(board: Board) -> list[str]:
    diagram = board.diagram
    groups = ([block.name for block in diagram.of_kind("input")], diagram.outputs, *diagram.weights)
    return [", ".join(f"{node}: {board[node].scale:g}" for node in group if node) for group in groups]
