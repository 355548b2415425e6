"""Turns conversations into padded rows of `input_ids` and `labels`, in a safetensors file."""

import json
import re
import struct
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from dtc._errors import InputError
from dtc.tokenize import _sources
from dtc.tokenize._template import Conversation, Message, Template
from dtc.tokenize._tokenizer import Tokenizer, call, encode

NO_LABEL = -100
ROLES = ["system", "developer", "user", "assistant", "tool"]
MESSAGE_FORM = '{"role": "user", "content": "..."}'

# Of shape [2, tokens]: the ids, and their labels.
type Row = NDArray[np.int64]


@dataclass
class Tally:
    """How many conversations something happened to, and the first of them."""

    count: int = 0
    first: str = ""

    def add(self, where: str) -> None:
        self.count += 1
        self.first = self.first or where


@dataclass
class Counts:
    truncated: Tally
    unlabelled: Tally
    rows: int = 0
    tokens: int = 0
    labels: int = 0
    longest_row: int = 0
    longest_conversation: int = 0


def text_of(part: Any) -> Any:
    return part.get("text") if isinstance(part, dict) and part.get("type") == "text" else None


def checked_message(message: Any, where: str, template: Template) -> Message:
    if not isinstance(message, dict) or not isinstance(role := message.get("role"), str):
        raise InputError(f"{where}: expected the form {MESSAGE_FORM}")
    if role not in ROLES and not re.search(rf"""["']{re.escape(role)}\\?["']""", template.source):
        raise InputError(f"{where}: the role {role!r} is none of {', '.join(ROLES)}")
    if message.get("weight") not in (None, 0, 1):
        raise InputError(f"{where}: the weight must be 0 or 1")
    content = message.get("content")
    if message.get("tool_calls"):
        content = content or ""
    if isinstance(content, list) and all(isinstance(text_of(part), str) for part in content):
        content = "".join(map(text_of, content))
    if not isinstance(content, str):
        raise InputError(f"{where}: the content must be a string, or a list of text parts")
    # Tables give every message all the columns, but templates ask whether a key is there.
    given = {key: value for key, value in message.items() if value not in (None, [])}
    return given | {"content": content}


def conversations(path: Path, field: str, template: Template) -> Iterator[Conversation]:
    for where, record in _sources.records(path):
        record = {field: record} if isinstance(record, list) else record
        messages = _sources.field_of(record, field, where)
        if not isinstance(messages, list) or not messages:
            raise InputError(f"{where}: expected a list of messages, such as [{MESSAGE_FORM}]")
        checked = [
            checked_message(message, f"{where}: message {number}", template)
            for number, message in enumerate(messages, start=1)
        ]
        yield Conversation(where, checked, record.get("tools") or None)


def tokens_of(tokenizer: Tokenizer, text: str, spans: list[range]) -> tuple[list[int], list[slice]]:
    """The text's tokens, and for each span those that hold any of its characters."""
    if tokenizer.is_fast:
        encoded = call(tokenizer, text, add_special_tokens=False, return_offsets_mapping=True)
        starts, stops = np.array(encoded["offset_mapping"]).reshape(-1, 2).T
        return encoded["input_ids"], [
            slice(stops.searchsorted(span.start, "right"), starts.searchsorted(span.stop))
            for span in spans
        ]

    (ids,) = encode(tokenizer, [text])

    def boundary(place: int) -> tuple[int, int]:
        """The tokens that end before it, and those that start before it."""
        (head,) = encode(tokenizer, [text[:place]])
        pairs = enumerate(zip(head, ids, strict=False))
        merged = next((at for at, (own, whole) in pairs if own != whole), None)
        return (len(head), len(head)) if merged is None else (merged, merged + 1)

    return ids, [slice(boundary(span.start)[0], boundary(span.stop)[1]) for span in spans]


def row_of(conversation: Conversation, template: Template) -> Row:
    text = template.render(conversation)
    _sources.check_characters(text, conversation.where)
    ids, answers = tokens_of(template.tokenizer, text, template.answers(conversation, text))
    row = np.array([ids, [NO_LABEL] * len(ids)], np.int64)
    for answer in answers:
        row[1, answer] = row[0, answer]
    # Nothing predicts the first token.
    row[1, :1] = NO_LABEL
    return row


def spool_rows(
    source: Iterable[Conversation], template: Template, limit: int, spool: BinaryIO
) -> Counts:
    counts = Counts(Tally(), Tally())
    for conversation in source:
        row = row_of(conversation, template)
        counts.longest_conversation = max(counts.longest_conversation, row.shape[1])
        if row.shape[1] > limit:
            counts.truncated.add(conversation.where)
            row = row[:, :limit]
        labels = int(np.count_nonzero(row[1] != NO_LABEL))
        if labels == 0:
            counts.unlabelled.add(conversation.where)
            continue
        spool.write(struct.pack("<Q", row.shape[1]) + row.tobytes())
        counts.rows += 1
        counts.tokens += row.shape[1]
        counts.labels += labels
        counts.longest_row = max(counts.longest_row, row.shape[1])
    return counts


def spooled_rows(spool: BinaryIO) -> Iterator[Row]:
    spool.seek(0)
    while size := spool.read(8):
        (tokens,) = struct.unpack("<Q", size)
        yield np.frombuffer(spool.read(2 * 8 * tokens), np.int64).reshape(2, tokens)


def write_header(file: BinaryIO, rows: int, width: int) -> None:
    """The safetensors library would need all the rows in memory."""
    size = rows * width * 8
    tensors = {
        name: {"dtype": "I64", "shape": [rows, width], "data_offsets": [start, start + size]}
        for name, start in [("input_ids", 0), ("labels", size)]
    }
    header = json.dumps(tensors).encode()
    header += b" " * (-len(header) % 8)
    file.write(struct.pack("<Q", len(header)) + header)


def write_rows(
    source: Iterable[Conversation], template: Template, limit: int, fits: bool, file: BinaryIO
) -> tuple[Counts, int]:
    """Rows have `limit` tokens or, if `fits`, as many as the longest needs. Returns that width."""
    tokenizer = template.tokenizer
    pad = next(
        id_ for id_ in (tokenizer.pad_token_id, tokenizer.eos_token_id, 0) if id_ is not None
    )
    # The header needs the number of rows and their width, so the rows wait beside the output.
    with tempfile.TemporaryFile(dir=Path(file.name).parent) as spool:
        counts = spool_rows(source, template, limit, spool)
        width = counts.longest_row if fits else limit
        write_header(file, counts.rows, width)
        for tensor, filler in enumerate([pad, NO_LABEL]):
            for row in spooled_rows(spool):
                padded = np.full(width, filler, "<i8")
                padded[: row.shape[1]] = row[tensor]
                file.write(padded.tobytes())
    return counts, width
