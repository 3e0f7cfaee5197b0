"""The integrator, which holds a weight or a filter state."""

from collections.abc import Mapping, Sequence
from typing import Any

from analogbss.circuit import expression as ex
from analogbss.circuit.blocks.base import LOGIC_GAIN, Block, Curve, Drawn, Parameter, Stage, differs
from analogbss.circuit.blocks.summer import Summer
from analogbss.circuit.draws import Value
from analogbss.circuit.expression import Expression

CONNECTED, RESETTING = "connected", "resetting"  # Controls, which are 1 or 0.
LEAST_DUTY = 1e-3  # A modulator of pulse widths drops shorter pulses, and their charge with them.


class Integrator(Summer):
    """d state/dt = Σ gₖ · inₖ + offset + noise while it is connected, and droop − leakage · state always.

    All are in V/s, and together no faster than `slew`. The state stops at its rails, and `lag` acts after it.
    Its switches multiply the offset, and all but the steady terms, by the share of time for which they are closed.
    While they chop, their `injection` of charge is added. They are its first pins.
    """

    name = table = "integrator"
    about = "d out / dt = g1 * in1 + g2 * in2 + ...; a conductance holds the state itself at its rails"
    text = "∫"
    integrates = True

    def built(self, drawn: Drawn, common: Mapping[str, Value]) -> dict[str, Any]:
        block, fields = drawn.block, super().built(drawn, common)
        if not block.switches:
            return fields
        farads, chopped = fields["feedback"], bool(block.clock)
        logic = [1.0] * chopped + [LOGIC_GAIN] * (len(block.switches) - chopped)
        return fields | {
            "switch_gains": tuple(gain / drawn.scales[node] for gain, node in zip(logic, block.switches, strict=True)),
            "droop": fields["droop"] + drawn.switch_figure("leakage_current") / farads,
            "injection": block.clock * drawn.switch_figure("charge_injection") / farads if chopped else 0.0,
        }

    def parameters(self, stage: Stage) -> dict[str, Value]:
        block, found = stage.block, dict[str, Value]()
        bypassing = block.steady if block.switches else 0
        stems = ["switch"] * len(block.switches) + ["g"] * (len(block.inputs) - bypassing) + ["steady"] * bypassing
        for k, (stem, gain) in enumerate(zip(stems, (*stage.switch_gains, *stage.gains), strict=True), 1):
            found[f"{stem}{k}"] = gain
        return found | {"offset": stage.offset, "injection": stage.injection}

    def law(self, pins: Sequence[Expression], parameter: Parameter, curve: Curve | None) -> Expression:
        drive, injection, steady = super().law(pins, parameter, curve), parameter("injection"), ex.number(0.0)
        for k, pin in enumerate(pins, 1):
            steady += parameter(f"steady{k}") * pin
            if not (duty := parameter(f"switch{k}") * pin).is_number(0):
                drive, injection = _closed(duty) * drive, _closed(duty * (1 / LEAST_DUTY)) * injection
        return drive + injection + steady

    def peak(self, block: Block, inputs: Sequence[float]) -> float:
        return 2 * max(abs(block.initial), 1.0)


def _closed(duty: Expression) -> Expression:
    return ex.apply("ramp", ex.apply("saturate", duty))


def motion_parameters(stage: Stage, reset_rate: float | None) -> dict[str, Value]:
    """Those of `motion` that it has. `reset_rate` is None where no switch acts on weights."""
    found = {name: value for name, value in (("droop", stage.droop), ("leakage", stage.leakage)) if differs(value)}
    switched = reset_rate is not None and stage.block.learns
    return found | ({"reset_rate": reset_rate or 0.0, "initial": stage.initial} if switched else {})


def motion(present: Sequence[str]) -> Expression:
    """The slope of its `state`, from its `drive`: its law, with its noise."""
    state, slope = ex.symbol("state"), ex.symbol("drive")
    if "reset_rate" in present:
        pull = ex.symbol("reset_rate") * (ex.symbol("initial") - state)
        slope = ex.symbol(CONNECTED) * slope + ex.symbol(RESETTING) * pull
    droop, leakage = (ex.symbol(name) if name in present else ex.number(0.0) for name in ("droop", "leakage"))
    return slope + droop - leakage * state
