"""Turns documents into one stream of tokens, in a .npy file."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from dtc.tokenize._tokenizer import Tokenizer, call, encode

# How far a tokenizer is taken to look around a token.
CONTEXT_CHARACTERS = 256
BATCH_CHARACTERS = 1 << 19
BATCH_PIECES = 4096
LAST_WORD_END = re.compile(r".*\S(?=\s)", re.DOTALL)


@dataclass
class Piece:
    """A part of a document, whose first `repeated` tokens belong to the piece before it."""

    text: str
    repeated: int
    is_first: bool
    is_last: bool


@dataclass
class Counts:
    token_type: np.dtype[np.unsignedinteger]
    documents: int = 0
    tokens: int = 0


def find_marks(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """The tokens before and after a document: the tokenizer's own, and EOS if it ends with none."""
    sample = " ".join(itertools.islice(tokenizer.get_vocab(), 8))
    (plain,), marked = encode(tokenizer, [sample]), call(tokenizer, sample)["input_ids"]
    start = next((at for at in range(len(marked)) if marked[at : at + len(plain)] == plain), 0)
    before, after = marked[:start], marked[start + len(plain) :]
    if not after and tokenizer.eos_token_id is not None:
        after = [tokenizer.eos_token_id]
    return before, after


def cut(tokenizer: Tokenizer, text: str) -> tuple[str, str, int]:
    """Cuts near the end, between two tokens. Returns both sides, and the tokens that they share.

    The second side repeats some of the first, since many tokenizers treat a text's start specially.
    """
    latest = len(text) - CONTEXT_CHARACTERS
    # The end of a word is safest. In a long run of digits, a token depends on where the run began.
    word = LAST_WORD_END.match(text, 2 * CONTEXT_CHARACTERS, latest)
    for place in [*([word.end()] if word else []), *range(latest, latest - CONTEXT_CHARACTERS, -1)]:
        start = place - CONTEXT_CHARACTERS
        shared, rest = encode(tokenizer, [text[start:place], text[start:]])
        if rest[: len(shared)] == shared:
            return text[:place], text[start:], len(shared)
    return text[:latest], text[latest:], 0


def pieces_of(tokenizer: Tokenizer, document: Iterable[str]) -> Iterator[Piece]:
    text, repeated, is_first = "", 0, True
    for part in document:
        if len(text) > 4 * CONTEXT_CHARACTERS:
            head, text, shared = cut(tokenizer, text)
            yield Piece(head, repeated, is_first, is_last=False)
            repeated, is_first = shared, False
        text += part
    if text:
        yield Piece(text, repeated, is_first, is_last=True)


def batches_of(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """The tokenizer spreads a batch over all cores."""
    batch, size = [], 0
    for piece in pieces:
        batch.append(piece)
        size += len(piece.text)
        if size >= BATCH_CHARACTERS or len(batch) == BATCH_PIECES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def write_header(file: BinaryIO, counts: Counts) -> None:
    """NumPy pads it to the same size for any count."""
    header = {"descr": counts.token_type.str, "fortran_order": False, "shape": (counts.tokens,)}
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, header)


def write_tokens(
    tokenizer: Tokenizer,
    documents: Iterable[Iterable[str]],
    marks: tuple[list[int], list[int]],
    file: BinaryIO,
) -> Counts:
    counts = Counts(np.dtype("<u2" if max(tokenizer.get_vocab().values()) < 1 << 16 else "<u4"))
    write_header(file, counts)
    before, after = marks
    pieces = (piece for document in documents for piece in pieces_of(tokenizer, document))
    for batch in batches_of(pieces):
        tokens: list[int] = []
        encoded = encode(tokenizer, [piece.text for piece in batch])
        for piece, ids in zip(batch, encoded, strict=True):
            tokens += before if piece.is_first else []
            tokens += ids[piece.repeated :]
            tokens += after if piece.is_last else []
            counts.documents += piece.is_last
        file.write(np.array(tokens, counts.token_type).tobytes())
        counts.tokens += len(tokens)
    write_header(file, counts)
    return counts
