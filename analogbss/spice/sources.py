"""The stimulus as SPICE sources: the same waveforms that the other engines compute."""

import functools
import hashlib
import math
from pathlib import Path

import numpy as np

from analogbss.circuit.blocks.integrator import CONNECTED, RESETTING
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats, Form, Wave
from analogbss.spice.deck import Deck, number

# In a design with a hold or a reset, these nodes are at 1 V while true and at 0 V otherwise.

_EDGE = 1e-5  # Rise time, as a share of the stimulus's briefest feature.
_MOST_BREAKPOINTS = 500  # In ngspice a PWL source marks each corner, but costs the square of its length.
_PIECE = 4000  # So does parsing one pwl() call, so a long wave is a sum of pieces.
_TWO_PI = number(2 * math.pi)


def add_stimulus(deck: Deck, stimulus: Stimulus, most_inline: int) -> list[str]:
    """Add a source for each wave, and return an expression for each channel, in the equations' units.

    A wave of more than `most_inline` samples goes into a data file.
    """
    deck.section("Sources, in the units of the equations")
    nodes = [f"s{k}" if k <= stimulus.sources else f"wave{k}" for k in range(1, len(stimulus.waves) + 1)]
    for node, wave in zip(nodes, stimulus.waves, strict=True):
        if wave.form == Form.SAMPLED:
            _add_samples(deck, node, wave.times, wave.offset + wave.amplitude * wave.values, most_inline)
        else:
            _add_wave(deck, node, wave, stimulus)
    if stimulus.switched:
        deck.section("Hold and reset")
        for node, switch in (("holding", stimulus.hold), (RESETTING, stimulus.reset)):
            # Some makers' models fail at the short steps of a sharper edge.
            _add_wave(deck, node, switch or Wave(Form.CONSTANT, 0.0), stimulus, deck.power_on / 10)
        deck.B(CONNECTED, CONNECTED, deck.gnd, v=f"{{(1-v(holding))*(1-v({RESETTING}))}}")
    return [
        "+".join(
            f"{_coefficient(gain, drift)}*v({node})"
            for gain, drift, node in zip(gains, drifts, nodes, strict=True)
            if gain or drift
        ).replace("+-", "-")
        or "0"
        for gains, drifts in zip(stimulus.matrix, stimulus.drift, strict=True)
    ]


def gate_expression(stimulus: Stimulus) -> str:
    gate = stimulus.gate
    if gate.form != Form.DECAY:
        return "1"
    decay = f"exp(-{number(gate.rate)}*max(time-{number(gate.shape)},0))"
    return f"({number(gate.offset)}+{number(gate.amplitude)}*{decay})" if gate.offset else decay


def _coefficient(gain: float, drift: float) -> str:
    return f"({number(gain)}+({number(drift)})*time)" if drift else number(gain)


def _add_wave(deck: Deck, node: str, wave: Wave, stimulus: Stimulus, least_edge: float = 0.0) -> None:
    offset, amplitude, frequency = number(wave.offset), number(wave.amplitude), number(wave.frequency)
    cycles = f"({frequency}*time+{number(wave.phase)})"
    edge = max(_EDGE * stimulus.briefest, least_edge)
    if wave.form == Form.CONSTANT:
        deck.V(node, node, deck.gnd, f"DC {number(wave.offset + wave.amplitude)}")
    elif wave.form == Form.SINE:
        degrees = number(360 * wave.phase)
        deck.V(node, node, deck.gnd, f"{deck.dialect.sine}({offset} {amplitude} {frequency} 0 0 {degrees})")
    elif wave.form == Form.SQUARE:
        deck.V(node, node, deck.gnd, _square(wave.offset, wave.amplitude, wave.frequency, wave.phase, edge))
    elif wave.form == Form.PULSE:
        period = 1 / wave.frequency
        levels = wave.offset, wave.offset + wave.amplitude
        deck.V(node, node, deck.gnd, _pulse(*levels, -wave.phase * period, wave.shape * period, period, edge))
    else:
        if wave.form == Form.TRIANGLE:
            unit = _triangle(cycles)
        elif wave.form == Form.SAWTOOTH:
            # A triangle of half the frequency, flipped by a source that tells SPICE where the edges are.
            deck.V(
                f"{node}_flip",
                f"{node}_flip",
                deck.gnd,
                _square(0, 1, wave.frequency / 2, wave.phase / 2 + 0.25, edge),
            )
            unit = f"v({node}_flip)*{_triangle(f'0.5*{cycles}')}"
        elif wave.form == Form.AM:
            unit = f"(1+({number(wave.shape)})*sin({_TWO_PI}*{number(wave.rate)}*time))*sin({_TWO_PI}*{cycles})"
        else:
            unit = f"sin({_TWO_PI}*({cycles}+({number(wave.rate / 2)})*time*time))"
        deck.B(node, node, deck.gnd, v=f"{{{offset}+({amplitude})*{unit}}}")


def _triangle(cycles: str) -> str:
    return f"(1-4*abs({cycles}-0.25-floor({cycles}+0.25)))"


def _square(offset: float, amplitude: float, frequency: float, phase: float, edge: float) -> str:
    """Written from its first edge on, since simulators differ on a negative delay."""
    first = amplitude if phase % 1 < 0.5 else -amplitude
    delay = (0.5 - phase % 0.5) / frequency
    return _pulse(offset + first, offset - first, delay, 0.5 / frequency, 1 / frequency, edge)


def _pulse(rest: float, active: float, delay: float, width: float, period: float, edge: float) -> str:
    if not delay:  # It is already on at the operating point, where lags and slew limits settle.
        rest, active, delay, width = active, rest, width, period - width
    edge = min(edge, width / 10, (period - width) / 10)
    return f"PULSE({' '.join(map(number, (rest, active, delay, edge, edge, width - edge, period)))})"


def _add_samples(deck: Deck, node: str, times: Floats, values: Floats, most_inline: int) -> None:
    start = max(int(np.searchsorted(times, 0, "right")), 1)
    span = times[-1] - times[0]
    # Begin at time 0, and hold the last value: past the end, ngspice's versions differ.
    values = np.concatenate([[np.interp(0, times, values)], values[start:], values[-1:]])
    times = np.concatenate([[0], times[start:], [times[-1] + span]])
    dialect = deck.dialect
    if len(times) <= (most_inline if dialect.pwl_file else _MOST_BREAKPOINTS):
        deck.V(node, node, deck.gnd, dialect.pwl.format(_points(times, values, " ")))
    elif len(times) <= most_inline:
        _add_pieces(deck, node, times, values)
    else:
        # Named by its contents, so that decks in one folder cannot swap data. XSPICE lower-cases paths.
        name = f"{node}-{hashlib.blake2b(times.tobytes() + values.tobytes(), digest_size=4).hexdigest()}.txt"
        deck.data_files[name] = functools.partial(_write_samples, times, values)
        if dialect.pwl_file:
            deck.V(node, node, deck.gnd, dialect.pwl_file.format(name))
        else:
            deck.model(f"{node}_file", "filesource", file=f'"{name}"', amploffset="[0]", amplscale="[1]")
            deck.A(node, f"%v([{node}])", model=f"{node}_file")


def _add_pieces(deck: Deck, node: str, times: Floats, values: Floats) -> None:
    """Currents into one ohm. pwl() extrapolates, so each piece ends in two zeros on each side."""
    padded = np.concatenate([times[-1] * np.array([-2, -1]), times, times[-1] * np.array([2, 3])])
    for start in range(0, len(times), _PIECE):
        piece = np.pad(values[start : start + _PIECE], 2)
        points = _points(padded[start : start + len(piece)], piece, ",")
        deck.B(f"{node}_{start // _PIECE + 1}", deck.gnd, node, i=f"{{pwl(time,{points})}}")
    deck.R(node, node, deck.gnd, 1)


def _points(times: Floats, values: Floats, separator: str) -> str:
    pairs = [f"{number(t)}{separator}{value:.7g}" for t, value in zip(times.tolist(), values.tolist(), strict=True)]
    return separator.join("\n+ " + separator.join(pairs[k : k + 5]) for k in range(0, len(pairs), 5))


def _write_samples(times: Floats, values: Floats, path: Path) -> None:
    np.savetxt(path, np.column_stack([times, values]), fmt=["%.14g", "%.9g"])
