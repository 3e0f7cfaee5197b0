"""Results as a notebook shows them."""

import base64
from collections.abc import Iterable
from html import escape
from typing import Any

from rich.console import Group
from rich.table import Table

from analogbss.analysis.check import Verdict
from analogbss.analysis.findings import why_stopped
from analogbss.engines.trace import Trace
from analogbss.report import answers, page, plots, style, text
from analogbss.report.page.rendering import cells


def html(result: Any) -> str:
    """A fragment with the answer, the figures and a plot. It brings no script and no style sheet."""
    if isinstance(result, Trace | Verdict):
        return _run_html(result)
    words, plot = answers.of(result)
    picture = ""
    if plot:
        with style.styled():
            figure = style.new_figure(5.0, 3.2)
            plot(result, figure.subplots())
        data = base64.b64encode(style.encoded(figure, ".png")).decode()
        picture = (
            f'<img src="data:image/png;base64,{data}" alt="A plot of the result" style="width: 500px; max-width: 100%">'
        )
    # The classes stop MathJax from reading $…$ in users' text.
    return f'<div class="tex2jax_ignore mathjax_ignore">{_markup(words)}{picture}</div>'


def _markup(part: Any) -> str:
    """What the terminal says, so that the two never differ."""
    if isinstance(part, Group):
        return "".join(map(_markup, part.renderables))
    if not isinstance(part, Table):
        return f'<p style="white-space: pre-wrap">{escape(str(part))}</p>' if str(part) else ""
    header, *rows = cells(part)

    def line(row: Iterable[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"

    return (
        f"<table><thead>{line(header, 'th')}</thead><tbody>{''.join(line(row, 'td') for row in rows)}</tbody></table>"
    )


def _run_html(result: Trace | Verdict) -> str:
    if isinstance(result, Verdict):
        verdict, trace, figure = result, result.engines["blocks"], plots.check_figure(result)
        headline, stopped = result.headline, ""
    else:
        verdict, trace, figure = None, result, plots.run_figure([result])
        headline, stopped = f"{result.engine}: {result.outcome}", "" if result.completed else why_stopped(result)
    return page.render(
        "notebook.html",
        {
            "headline": headline,
            "description": result.design.description,
            "verdict": verdict,
            "trace": trace,
            "stopped": stopped,
            "nodes": trace and text.node_table(trace),
            "plot": page.picture(figure, ".png"),
        },
    )
