from pathlib import Path
from typing import Annotated

import typer

from analogbss.cli import common


def draw(
    design: common.DesignName,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .svg, .pdf, .eps or .png; the design's name with .svg if not given."),
    ] = None,
    view: Annotated[
        str | None,
        typer.Option(
            "--view", metavar="VIEW", help="signal or matrix; if not given, signal unless the diagram is large."
        ),
    ] = None,
    run: Annotated[bool, typer.Option(help="Run the blocks engine, to mark the nodes that clip.")] = True,
    width: common.Width = None,
    look: common.Look = None,
    font: common.Font = None,
    trial: common.Trial = None,
    nominal: common.Nominal = False,
    settings: common.Settings = None,
    as_json: common.AsJson = False,
) -> None:
    """Draw the design's block diagram, with the nodes that clip marked."""
    with common.job():
        from analogbss.analysis.findings import why_stopped
        from analogbss.analysis.simulate import simulate
        from analogbss.report import drawing, style

        out = out or Path(f"{Path(design).stem}.svg")
        style.refuse_unknown_format(out)
        style.refuse_odd_width(width)
        style.refuse_unknown(look, font)
        loaded = common.load_design(design, settings, [out])
        drawing.chosen_view(loaded, view)  # Refuse before the run, not after it.
        trace = simulate(loaded, "blocks", trial=common.chosen_trial(trial, nominal)) if run else None
        subject = trace or loaded
        with style.styled(look, font):
            figure = style.fitted(drawing.diagram_figure(subject, view), width)
            style.save(figure, out)
    view, clipping = drawing.chosen_view(subject, view), drawing.clipping_nodes(subject) if run else None
    if as_json:
        common.print_json({"file": str(out), "view": view, "clipping": clipping, "outcome": trace and trace.outcome})
        return
    print(f"Wrote the {view} view to {out}. {style.small_print(figure)}".strip())
    if clipping:
        more = f" and {len(clipping) - 8} more" * (len(clipping) > 8)
        print(f"Marked as clipping, earliest first: {', '.join(clipping[:8])}{more}.")
    if trace and not trace.completed:
        print(f"The marks hold only until the run stopped. {why_stopped(trace)}")
