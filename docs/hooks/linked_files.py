"""Copies into the site what pages link to outside docs/, so that a link works there and in a repository browser."""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).parents[2]
OUTSIDE = re.compile(r"\]\(\.\./([^)#]+?)/?\)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """A folder gets a page that lists its files."""
    targets = {target for page in files.documentation_pages() for target in OUTSIDE.findall(page.content_string)}
    for folder in [target for target in targets if (ROOT / target).is_dir()]:
        names = sorted(path.name for path in (ROOT / folder).glob("[!.]*") if path.is_file())
        targets = targets - {folder} | {f"{folder}/{name}" for name in names}
        listing = "\n".join([f"# {folder}/", "", *(f"- [{name}]({name})" for name in names)])
        files.append(File.generated(config, f"{folder}/index.md", content=listing, inclusion=InclusionLevel.NOT_IN_NAV))
    for target in targets:
        files.append(File.generated(config, target, abs_src_path=str(ROOT / target)))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return OUTSIDE.sub(lambda link: f"]({link[1]}{'/index.md' if (ROOT / link[1]).is_dir() else ''})", markdown)
