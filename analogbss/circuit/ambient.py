"""The temperature and the supply at which a board runs."""

from typing import NamedTuple

from analogbss.circuit.draws import Value

ROOM = 25.0  # °C, at which datasheets give their figures and boards are trimmed.
_ZERO = 273.15
_VOLTS_PER_KELVIN = 8.617333262e-5  # k/q


class Ambient(NamedTuple):
    """Of one board, or of each of many. `supply` is the share by which both supplies are above their own value."""

    temperature: Value = ROOM
    supply: Value = 0.0

    @property
    def heat(self) -> Value:
        return self.temperature - ROOM

    @property
    def thermal_voltage(self) -> Value:
        return _VOLTS_PER_KELVIN * (self.temperature + _ZERO)


USUAL = Ambient()
