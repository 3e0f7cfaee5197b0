"""Runs the manual in an empty folder, and compares what it prints with what it shows.

In a `console` block, the lines under a `$ analogbss` command are what it prints. A `text` block that directly follows
a `python` block is what that prints. `...` stands for any text, white space is not compared, and a number may differ
by one in its last digit or by 2%. A `toml` block that starts with `# NAME.toml` is saved under that name.
"""

import re
import shlex
from decimal import Decimal
from pathlib import Path

import pytest

from docs.hooks import keys

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BODY = r"((?:(?!```).*\n)*)```"
BLOCK = re.compile(rf"^```(python|console|toml)\n{BODY}(?:\s*^```text\n{BODY})?", re.M)
COMMAND = re.compile(r"^\$ analogbss (.*)\n((?:(?!\$ ).*\n)*)", re.M)
SAVED_AS = re.compile(r"# (\S+\.toml)\b")
# The digits of a name, such as w1_2 or TL072, are text. The line under a table's heading may be left out.
TOKEN = re.compile(r"(?<!\w)(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)|([^\s─])")


def tokens(text):
    return [Decimal(number) if number else character for number, character in TOKEN.findall(text)]


def same(shown, printed):
    if isinstance(shown, str) or isinstance(printed, str):
        return shown == printed
    last_digit = Decimal(1).scaleb(shown.as_tuple().exponent)
    return abs(shown - printed) <= max(last_digit, abs(shown) / 50)


def shows(shown, printed):
    """Whether the manual's text stands for the printed text."""
    printed = tokens(printed)
    starts = [0]
    for piece in map(tokens, shown.split("...")):
        ends = [
            start + len(piece)
            for start in starts
            if start + len(piece) <= len(printed) and all(same(a, printed[i]) for i, a in enumerate(piece, start))
        ]
        if not ends:
            return False
        starts = range(ends[0], len(printed) + 1)
    return len(printed) in ends


@pytest.mark.parametrize(
    ("shown", "right"),
    [
        ("w1_2 33.3 dB at 115 ms\nFAIL", True),
        ("w1_2   33.9dB at 117 ms FAIL", True),
        ("... 33.3 dB ...", True),
        ("w1_2 ...\n...\nFAIL", True),
        ("w1_2 34.3 dB ...", False),
        ("w1_2 -33.3 dB ...", False),
        ("w1_1 ...", False),
        ("w1_2 33.3 dB", False),
        ("33.3 dB ...", False),
        ("... 15 ms ...", False),
        ("... 115 ms ... 33.3 dB ...", False),
        ("... PASS", False),
    ],
)
def test_shown_text_is_compared_with_printed_text(shown, right):
    assert shows(shown, "w1_2  33.3 dB at 115 ms\nFAIL\n") == right


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_print_what_it_shows(page, command, ngspice, capsys):
    names = {"__name__": "docs"}
    results = []
    for language, text, shown in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
            results.append((text, shown, capsys.readouterr().out))
        elif language == "toml" and (name := SAVED_AS.match(text)):
            Path(name[1]).write_text(text, encoding="utf-8")
        elif language == "console":
            for line, shown in COMMAND.findall(text.replace("\\\n", "")):
                words = shlex.split(line, comments=True)
                target = Path(words[-1]) if ">" in words else None
                status, out, err = command(*(words[:-2] if target else words))
                assert status == int("FAIL" in shown or "# fails" in line), f"{line}\n{out}\n{err}"
                if target:
                    target.write_text(out, encoding="utf-8")
                results.append((line, shown, err if target else err + out))
    wrong = [
        f"{example}\n--- shows\n{shown}--- but prints\n{printed}"
        for example, shown, printed in results
        if shown.strip() and not shows(shown, printed)
    ]
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


def test_the_index_lists_every_other_page():
    index = (ROOT / "docs" / "index.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"]({page.name}" not in index] == ["index.md"]


def test_every_key_is_described_and_listed():
    markers = keys.MARKER.findall((ROOT / "docs" / "keys.md").read_text(encoding="utf-8"))
    tables = keys.tables()
    listed = {tables[name]: keys.descriptions(tables[name]) for marker in markers for name in marker.split()}
    missing = [
        f"{name}.{key}"
        for name, table in tables.items()
        for key in table.model_fields
        if not any(key in listed.get(base, ()) for base in table.__mro__)
    ]
    assert missing == [], "Put a docstring under each field, and name its class in docs/keys.md."


def test_a_key_is_listed_with_its_default_and_what_it_takes():
    rows = {row.split("`")[1]: row for row in keys.key_table(["Anneal", "Discrete", "PassivePart"]).splitlines()[2:]}
    assert rows["tau"].startswith("| `tau` | required | The time constant")
    assert rows["floor"].endswith("It must be at least 0 and at most 1. |")
    assert rows["bits"].endswith("It must be at least 4 and at most 32. |")
    assert rows["price"].endswith("It must be at least 0. |")
    assert '| `"nearest"` |' in rows["rounding"]
    assert "Choose from `nearest`, `truncate`." in rows["rounding"]
