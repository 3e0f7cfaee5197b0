"""The page around a result: its template, and its data and plotting library, packed into it."""

import base64
import functools
import gzip
import json
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich.table import Table

from analogbss.design.design import Design
from analogbss.errors import RunError
from analogbss.report import text
from analogbss.report.page.charts import Chart, Packer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BUNDLES = ("bokeh.min.js", "bokeh-api.min.js")


def render(template: str, values: dict[str, Any]) -> str:
    """Every value is escaped, so that users' text stays text."""
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(text=text, cells=cells)
    return environment.get_template(template).render(values)


def default_name(design: Design) -> str:
    """What a page calls a design that has no file."""
    return f"The {design.network.name} network"


def whole_page(
    template: str, values: dict[str, Any], charts: Mapping[str, Sequence[Chart]], saved: Mapping[str, str]
) -> str:
    """`charts` are shown in the element whose `data-charts` names them. `saved` holds files' names and text."""
    packer = Packer()
    packed = {name: [packer.chart(chart) for chart in group] for name, group in charts.items()}
    data = json.dumps({"charts": packed, "arrays": packer.arrays, "files": dict(saved)}, separators=(",", ":"))
    return render(template, values | {"saved": list(saved), "data": _packed(data.encode()), "library": library()})


@functools.cache
def library() -> str:
    """BokehJS, from the installed package, which is slow to import and need not be."""
    found = find_spec("bokeh")
    folder = Path(found.origin).parent / "server" / "static" / "js" if found and found.origin else None
    if folder is None or not all((folder / name).is_file() for name in _BUNDLES):
        raise RunError('The page needs the plotting library Bokeh 3. Install it with: pip install "bokeh<4"')
    return _packed(b"\n".join((folder / name).read_bytes() for name in _BUNDLES))


def _packed(data: bytes) -> str:
    """In base 64, nothing that a user wrote can end the element that holds it."""
    return base64.b64encode(gzip.compress(data, 6, mtime=0)).decode()


def picture(figure: "Figure", suffix: str) -> str:
    from analogbss.report import style

    kind = {".svg": "svg+xml", ".png": "png"}[suffix]
    return f"data:image/{kind};base64,{base64.b64encode(style.encoded(figure, suffix)).decode()}"


def cells(table: Table) -> list[tuple[str, ...]]:
    """A terminal table's header and rows, so that a page says just what the terminal does."""
    return list(zip(*(map(str, (column.header, *column.cells)) for column in table.columns), strict=True))
