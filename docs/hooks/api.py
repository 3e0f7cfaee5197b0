"""Turns `<!-- api -->` into an entry of mkdocstrings for each public name, and for the class of each result."""

import inspect
from typing import Any

import analogbss as ab

# The rest of a design's members are its keys, which have a page of their own, or serve the engines.
MEMBERS = {"Design": ["changed", "to_table"]}


def on_page_markdown(markdown: str, **_: Any) -> str:
    if "<!-- api -->" not in markdown:
        return markdown
    lines = []
    for heading, paths in groups().items():
        lines.append(f"## {heading}")
        for path in paths:
            name = path.rpartition(".")[2]
            title = f"ab.{name}" if name in ab.__all__ else name
            members = f"\n      members: {MEMBERS[name]}" if name in MEMBERS else ""
            lines.append(f"::: {path}\n    options:\n      heading: {title}\n      toc_label: {title}{members}")
    return markdown.replace("<!-- api -->", "\n\n".join(lines))


def groups() -> dict[str, list[str]]:
    public = {name: getattr(ab, name) for name in ab.__all__}
    returned = {inspect.signature(each).return_annotation for each in public.values() if inspect.isfunction(each)}
    results = {each for each in returned if inspect.isclass(each) and each.__module__.startswith("analogbss.")}
    grouped = {heading: [] for heading in ("Jobs", "Plots", "Classes and constants", "Other results", "Errors")}
    for name, each in public.items():
        if inspect.isfunction(each):
            heading = "Plots" if each.__module__.startswith("analogbss.report") else "Jobs"
        else:
            heading = "Errors" if inspect.isclass(each) and issubclass(each, Exception) else "Classes and constants"
        grouped[heading].append(f"analogbss.{name}")
    grouped["Other results"] = sorted(f"{each.__module__}.{each.__name__}" for each in results - {*public.values()})
    return grouped
