"""Places in the user's program, and what dtc refuses there."""

import itertools
import linecache
import re
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch

_OURS = f"{Path(__file__).parent}/"
_LIBRARIES = (_OURS, f"{Path(torch.__file__).parent}/", "<frozen", "<eval_with_key")


@dataclass(frozen=True)
class Site:
    scope: str = ""
    file: str = ""
    line: int = 0

    def prefix(self) -> str:
        return f"{self.file}:{self.line}: " if self.file else ""


class Refusal(NamedTuple):
    what: str
    site: Site
    reason: str


def is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES)


def users_frame(frames: Iterable[tuple[str, int | None]]) -> Site:
    """The innermost frame that is the model's own, and not PyTorch's or ours."""
    own = [Site(file=file, line=line or 0) for file, line in frames if not is_library(file)]
    return own[-1] if own else Site()


def site_in(stack: traceback.StackSummary) -> Site:
    """Looks only at the frames within the exported module's forward."""
    inside = itertools.dropwhile(
        lambda frame: not (frame.name == "forward" and frame.filename.startswith(_OURS)), stack
    )
    return users_frame((frame.filename, frame.lineno) for frame in inside)


def site_in_text(text: str) -> Site:
    frames = re.findall(r'File "(.*)", line (\d+)', text)
    return users_frame((file, int(line)) for file, line in frames)


def report(refusals: Iterable[Refusal]) -> str:
    """Lists each once, however many layers run that line, and quotes each line once."""
    by_line: dict[tuple[str, int], list[str]] = {}
    for what, site, reason in refusals:
        entry = f"{site.prefix()}{what}: {reason or 'not supported'}"
        by_line.setdefault((site.file, site.line), []).append(entry)
    lines = ["the module uses what dtc cannot import:"]
    for place, entries in by_line.items():
        lines += dict.fromkeys(entries)
        if source := linecache.getline(*place).strip():
            lines.append(f"    {source}")
    return "\n".join(lines)
