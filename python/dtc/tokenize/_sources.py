"""Reads text and JSONL files a part at a time. Errors name the file and the line."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from dtc._errors import InputError

JSONL_SUFFIXES = {".jsonl", ".ndjson", ".json"}
MAX_LINE_CHARACTERS = 1 << 27
BLOCK_CHARACTERS = 1 << 16

# Bytes that are not UTF-8 are read as these.
SURROGATE = re.compile("[\ud800-\udfff]")


@contextlib.contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    """Drops a byte order mark, and turns each line's end into a newline."""
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from None


def check_text(text: str, path: Path, first_line: int) -> None:
    if found := SURROGATE.search(text):
        line = first_line + text.count("\n", 0, found.start())
        raise InputError(f"{path}:{line}: is not UTF-8 text; convert or unpack the file first")


def check_characters(text: str, where: str) -> None:
    """JSON can spell half of a character, as when an emoji was cut in two."""
    if found := SURROGATE.search(text):
        raise InputError(f"{where}: has the unpaired surrogate {found[0]!a}")


def blocks(path: Path) -> Iterator[str]:
    line = 1
    with opened(path) as file:
        while block := file.read(BLOCK_CHARACTERS):
            check_text(block, path, line)
            line += block.count("\n")
            yield block


def records(path: Path) -> Iterator[tuple[str, Any]]:
    """The place and the value of each line that is not blank."""
    with opened(path) as file:
        for number in itertools.count(1):
            line, where = file.readline(MAX_LINE_CHARACTERS + 1), f"{path}:{number}"
            if not line:
                return
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(f"{where}: is over the limit of {MAX_LINE_CHARACTERS} characters")
            check_text(line, path, number)
            # Files that were joined have a byte order mark at each seam.
            if line := line.lstrip("\ufeff").rstrip():
                yield where, parse(line, where)


def parse(line: str, where: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    except RecursionError:
        cause = "It nests too deep"
    except ValueError:
        cause = "A number is too long"
    raise InputError(f"{where}: is not JSON: {cause}. Each line must hold one whole object")


def field_of(record: Any, name: str, where: str) -> Any:
    if not isinstance(record, dict):
        raise InputError(f"{where}: expected an object with the field '{name}'")
    if name not in record:
        raise InputError(f"{where}: has no field '{name}', but {list(record)[:10]}; see --field")
    return record[name]


def documents(path: Path, field: str | None) -> Iterator[Iterable[str]]:
    """Each as its consecutive parts. A plain file is one document."""
    if field is None and path.suffix.lower() not in JSONL_SUFFIXES:
        yield blocks(path)
        return
    field = field or "text"
    for where, record in records(path):
        if isinstance(record, dict) and field not in record and "messages" in record:
            raise InputError(f"{where}: is a conversation, which needs --chat")
        text = field_of(record, field, where)
        if not isinstance(text, str):
            raise InputError(f"{where}: the field '{field}' must be a string")
        check_characters(text, where)
        yield (text[at : at + BLOCK_CHARACTERS] for at in range(0, len(text), BLOCK_CHARACTERS))
