"""Adaptive filters on the cross paths of Hérault and Jutten's rule, for mixing that delays the sources."""

from typing import Annotated

from pydantic import Field

from analogbss.schema import Hertz, Table

TAPPED_RULE = "herault-jutten"


class Taps(Table):
    """A Laguerre chain on each output: a low-pass, then all-passes at the same corner. W stays as the direct tap."""

    count: Annotated[int, Field(ge=1, le=16)] = 4
    """How many taps each cross path has, besides its direct weight."""
    corner: Hertz = 3000.0
    """The corner frequency of the filter sections, in Hz."""

    def equations(self) -> str:
        """They replace the rule's own y, and add a matrix of weights for each tap."""
        taps = range(1, self.count + 1)
        lines = [f"chain = laguerre(y, corner, {self.count})"]
        lines.append("y = x - W @ y" + "".join(f" - V{k} @ chain[{k}]" for k in taps))
        for k in taps:
            lines += [f"V{k}(0) = zeros(n, n)", f"dV{k}/dt = eta * offdiag(outer(f(y), g(chain[{k}])))"]
        return "\n".join(lines)
