"""The `opamp` level: the pin-level circuit, with each component under its reference."""

from analogbss.spice.level import Level
from analogbss.spice.opamp.components import add_circuit

LEVEL = Level(
    add_circuit,
    steps_per_period=60,
    # A fast op-amp's pole dwarfs the other conductances at a short step, and the default pivots then lose them.
    # With those, ngspice 39 can crash as it steps the sources, so it goes straight on to its next method.
    options="method=gear reltol=1e-4 abstol=1e-8 vntol=1e-5 pivrel=0.5 srcsteps=0",
    contact=1e-3,
)
