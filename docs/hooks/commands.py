"""Turns `<!-- commands -->` into a section for each command, from the same source as its `--help`."""

import html
from typing import Any

import typer

from analogbss.cli import app


def on_page_markdown(markdown: str, **_: Any) -> str:
    if "<!-- commands -->" not in markdown:
        return markdown
    commands = typer.main.get_command(app).commands
    return markdown.replace("<!-- commands -->", "\n\n".join(section(*each) for each in commands.items()))


def section(name: str, command: Any) -> str:
    context = typer.Context(command)
    records = [parameter.get_help_record(context) for parameter in command.params]
    rows = [f"| `{typed}` | {html.escape(meaning)} |" for typed, meaning in records]
    return "\n".join([f"## `{name}`", "", command.help, "", "| Argument or option | Meaning |", "|---|---|", *rows])
