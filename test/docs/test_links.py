"""The manual's links, anchors and paths lead somewhere."""

import re
from functools import cache
from itertools import pairwise

import pytest
from pages import PAGES, ROOT, WRITTEN_PAGES, inline_tokens, name_of, parse

SOURCE_PATH = re.compile(
    r"(benchmarks|clusters|cmake|compiler|dialects|docs|examples|passes|python|runtime|scripts|test"
    r"|tools)/[\w./*-]*"
)


@cache
def anchors_of(page):
    """As git hosts derive them from headings."""
    anchors = set()
    for token, heading in pairwise(parse(page)):
        if token.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            anchors.add(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-"))
    return anchors


def links_of(page):
    """The file and the anchor of each link that stays within the repository."""
    for token in inline_tokens(page):
        link = token.attrs.get("href") or token.attrs.get("src")
        if link and "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_paths(page):
    broken = [
        f"{name_of(path)}#{anchor}"
        for path, anchor in links_of(page)
        if not path.exists() or (anchor and anchor not in anchors_of(path))
    ]
    for token in inline_tokens(page):
        is_path = token.type == "code_inline" and SOURCE_PATH.fullmatch(token.content)
        if is_path and not any(ROOT.glob(token.content)):
            broken.append(token.content)
    assert not broken


def test_the_readme_lists_every_page():
    listed = {path for path, _ in links_of(ROOT / "README.md")}
    assert set(WRITTEN_PAGES) - listed == {ROOT / "README.md"}
