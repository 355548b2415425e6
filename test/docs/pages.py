"""Reads the manual: its pages, their examples, and the hidden markers on those."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("DTC_BIN", ROOT / "build" / "bin"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
WRITTEN_PAGES = [page for page in PAGES if page.parent.name != "reference"]

MARKER = re.compile(r"<!-- test: *(\S+)(.*?)-->\s*", re.DOTALL)
MARKERS = {"file", "from", "in", "output", "set", "skip", "status"}


@dataclass
class Example:
    where: str
    language: str
    text: str
    markers: dict[str, str] = field(default_factory=dict)


def name_of(page: Path) -> str:
    return str(page.relative_to(ROOT))


def parse(page: Path) -> list[Token]:
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def inline_tokens(page: Path) -> Iterator[Token]:
    for token in parse(page):
        yield from token.children or []


def examples_of(page: Path) -> Iterator[Example]:
    """Each fenced block with the markers right above it. A hidden `setup` is a shell block."""
    markers = {}
    for token in parse(page):
        where = f"{page.name}:{token.map[0] + 1 if token.map else '?'}"
        if token.type == "fence":
            yield Example(where, token.info.strip(), token.content, markers)
            markers = {}
        elif token.type == "html_block" and token.content.lstrip().startswith("<!-- test"):
            match = MARKER.fullmatch(token.content.lstrip())
            assert match, f"{where}: a marker has the form <!-- test: KIND ... -->"
            kind, argument = match[1], match[2].strip()
            if kind == "setup":
                yield Example(where, "sh", argument)
                continue
            assert kind in MARKERS, f"{where}: unknown marker '{kind}'"
            assert argument or kind == "output", f"{where}: '{kind}' needs an argument"
            markers[kind] = argument
        else:
            assert not markers, f"{where}: a marker must stand right above a fenced block"
    assert not markers, f"{page.name}: the page ends with a marker"
