"""The `transistor` level: Gilbert cells, differential pairs and OTA-C integrators, with real tails and mirrors."""

from analogbss.spice.level import Level
from analogbss.spice.transistor.blocks import add_block
from analogbss.spice.transistor.process import prepare

LEVEL = Level(add_block, steps_per_period=60, options="method=gear reltol=1e-4 tnom=25", contact=5e-3, prepare=prepare)
