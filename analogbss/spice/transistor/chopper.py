"""The switches before an integrator, averaged over their clock, so that ngspice need not follow every edge."""

from analogbss.circuit.blocks import Stage, differs
from analogbss.circuit.blocks.integrator import LEAST_DUTY
from analogbss.circuit.draws import Value
from analogbss.spice.deck import Deck, number


def add_chopper(deck: Deck, name: str, stage: Stage, chopped: str, joined: str, injected: Value) -> None:
    """Holds `chopped` at the voltage of `joined`, and passes its current on for the share of time that all the
    switches are closed. `injected` is the current that their charge adds while they chop."""

    def closed(least: float) -> str:
        controls = zip(stage.switch_gains, stage.block.switches, strict=True)
        return "*".join(f"max(0,min(1,{number(gain / least)}*v({node})))" for gain, node in controls)

    deck.V(name, chopped, name, "DC 0")
    deck.VCVS(name, name, deck.gnd, joined, deck.gnd, 1)
    charge = f"+({number(injected)})*{closed(LEAST_DUTY)}" if differs(injected) else ""
    deck.B(name, deck.gnd, joined, i=f"{{i(V{name})*{closed(1.0)}{charge}}}")
