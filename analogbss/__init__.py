"""Simulate analog circuits that learn: as an ODE, as discrete updates, as saturating blocks, and in SPICE."""

import lazy_loader

from analogbss import display

# The stub beside this file lists the names, for type checkers too. Each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _html(result: object) -> str:
    from analogbss.report import notebook

    return notebook.html(result)


display.renderers.append(_html)
