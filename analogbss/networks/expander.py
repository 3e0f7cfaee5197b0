"""Takes a gain control's gain out of the outputs, so that it neither hides crosstalk nor passes for distortion."""

import numpy as np

from analogbss.signals.quadrature import Window
from analogbss.signals.waves import Floats

_CELLS = 4  # In the longest dip that counts as ripple.


def expanded(y: Floats, envelope: Floats, window: Window, slowest: float) -> Floats:
    """Outputs (time, output, trial) times the board's own envelope (time, trial), but not its ripple.

    A dip of the envelope that is over within a cycle of the `slowest` source changes the waveform itself. It is filled
    in first, by a morphological closing, and so stays in the outputs as distortion. Their DC is not expanded.
    """
    cell = 1.25 * slowest / _CELLS
    _, firsts, cells = np.unique((window.t - window.start) // cell, return_index=True, return_inverse=True)
    crests = np.pad(np.maximum.reduceat(envelope, firsts), ((_CELLS, _CELLS), (0, 0)), "edge")
    nearby = np.lib.stride_tricks.sliding_window_view(crests, _CELLS, axis=0).max(axis=-1)
    slow = np.maximum(envelope, np.minimum(nearby[: -_CELLS - 1], nearby[_CELLS + 1 :])[cells])  # Before and after.
    return (y - np.tensordot(window.weights, y, 1)) * slow[:, None]
