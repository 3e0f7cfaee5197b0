"""Turns `<!-- api -->` into an entry of mkdocstrings for each public name, and for the class of each result."""

import inspect
import json
from typing import Any

import analogbss as ab

PUBLIC = {name: getattr(ab, name) for name in ab.__all__}
RETURNED = {inspect.signature(each).return_annotation for each in PUBLIC.values() if inspect.isfunction(each)}
RESULTS = [each for each in RETURNED if inspect.isclass(each) and each.__module__.startswith("analogbss.")]


def on_page_markdown(markdown: str, **_: Any) -> str:
    if "<!-- api -->" not in markdown:
        return markdown
    sections = {heading: [] for heading in ("Jobs", "Plots", "Classes and constants", "Other results", "Errors")}
    for name, each in PUBLIC.items():
        sections[section_of(each)].append(entry(each, f"analogbss.{name}", f"ab.{name}"))
    for each in sorted({*RESULTS} - {*PUBLIC.values()}, key=lambda result: result.__name__):
        sections["Other results"].append(entry(each, f"{each.__module__}.{each.__name__}", each.__name__))
    text = "\n\n".join("\n\n".join([f"## {heading}", *entries]) for heading, entries in sections.items())
    return markdown.replace("<!-- api -->", text)


def section_of(public: Any) -> str:
    if inspect.isfunction(public):
        return "Plots" if public.__module__.startswith("analogbss.report") else "Jobs"
    return "Errors" if inspect.isclass(public) and issubclass(public, Exception) else "Classes and constants"


def entry(public: Any, path: str, title: str) -> str:
    options = {"heading": title, "toc_label": title}
    if public is ab.Design:
        # Its other members are its keys, which have a page of their own, or serve the engines.
        options["members"] = ["changed", "to_table"]
    elif public in RESULTS:
        # The signature lists the fields. A property such as `passed` is shown even if it has no docstring.
        members = [name for name, member in vars(public).items() if name[0] != "_" and hasattr(member, "__get__")]
        options |= {"members": members, "show_if_no_docstring": True}
    return f"::: {path}\n    options: {json.dumps(options)}"
