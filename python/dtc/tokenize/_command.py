"""The command line of `python -m dtc.tokenize`."""

import argparse
import contextlib
import glob
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from dtc._errors import Error, InputError
from dtc.tokenize import _chat, _sources, _text, _tokenizer
from dtc.tokenize._template import Template

DEFAULT_TEXT_LENGTH = 1024
DEFAULT_CHAT_LIMIT = 2048
MAX_SEQUENCE_LENGTH = 1 << 24


def sequence_length(word: str) -> int:
    if not word.isdecimal() or not 1 <= int(word) <= MAX_SEQUENCE_LENGTH:
        raise argparse.ArgumentTypeError(f"expected a number from 1 to {MAX_SEQUENCE_LENGTH}")
    return int(word)


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m dtc.tokenize",
        description="Turns text or conversations into training data, and prints the job's `data`.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="a UTF-8 text file, or a JSONL file")
    add("--tokenizer", required=True, metavar="MODEL", help="a Hugging Face folder or hub name")
    add(
        "-o",
        "--out",
        required=True,
        type=Path,
        metavar="FILE",
        help="NAME.npy, or with --chat NAME.safetensors",
    )
    add("--chat", action="store_true", help="read conversations, and label the assistant's turns")
    add("--field", metavar="NAME", help="the JSONL field to read (default: text, or messages)")
    add(
        "--sequence-length",
        type=sequence_length,
        metavar="T",
        help="a row has T + 1 tokens. With --chat, longer conversations are truncated (default: "
        f"what the longest needs, up to {DEFAULT_CHAT_LIMIT})",
    )
    add("--force", action="store_true", help="replace FILE if it exists")
    return parser.parse_intermixed_args(words)


def check_paths(arguments: argparse.Namespace) -> None:
    out: Path = arguments.out
    for path in arguments.inputs:
        if path.is_dir():
            raise InputError(f"{path}: is a folder; name its files, as in {path / '*'}")
        if not path.exists():
            raise InputError(f"{path}: no such file")
        if out.exists() and out.samefile(path):
            raise InputError(f"{out}: is also an input; choose another --out")
    suffix, contents = (".safetensors", "rows") if arguments.chat else (".npy", "tokens")
    if out.suffix != suffix:
        raise InputError(f"{out}: {contents} are written as {suffix}, so the name must end in that")
    if out.exists() and not out.is_file():
        raise InputError(f"{out}: is not a regular file; choose another --out")
    if os.path.lexists(out) and not arguments.force:
        raise InputError(f"{out}: already exists; choose another --out, or replace it with --force")


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Is whole and on disk if the block ends well, and otherwise leaves no trace."""
    draft = path.with_name(f".dtc-tokenize.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("wb")
    except OSError as error:
        raise InputError(f"{path}: cannot create: {error.strerror}") from None
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise Error(f"{path}: cannot write: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def note(text: str) -> None:
    print(text, file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def as_job_path(path: Path) -> str:
    """A job takes paths as patterns, and relative to itself."""
    pattern = glob.escape(str(path.absolute()))
    return (
        pattern if re.fullmatch(r"[\w./-]+", pattern) else json.dumps(pattern, ensure_ascii=False)
    )


def tokenize_text(arguments: argparse.Namespace, tokenizer: _tokenizer.Tokenizer) -> None:
    marks = _text.find_marks(tokenizer)
    documents = (
        document
        for path in arguments.inputs
        for document in _sources.documents(path, arguments.field)
    )
    with atomic_file(arguments.out) as file:
        counts = _text.write_tokens(tokenizer, documents, marks, file)
        if counts.documents == 0 or counts.tokens < 2:
            raise InputError(f"{arguments.inputs[0]}: the input has no text to learn from")

    note(
        f"{arguments.out}: {counts.tokens} tokens of {counts.token_type.name}, "
        f"from {counted(counts.documents, 'document')}"
    )
    if counts.documents > 1 and not any(marks):
        note("warning: the tokenizer has no EOS token, so nothing separates the documents")
    length = arguments.sequence_length or min(
        DEFAULT_TEXT_LENGTH, int(tokenizer.model_max_length), counts.tokens - 1
    )
    if length >= counts.tokens:
        note(f"warning: that is too few for one row, which takes {length + 1}")
    print(f"data:\n  tokens: {as_job_path(arguments.out)}\n  sequence_length: {length}")


def describe_losses(counts: _chat.Counts) -> str:
    def describe(tally: _chat.Tally) -> str:
        return f"{tally.count} (first: {tally.first})" if tally.count else "0"

    return (
        f"truncated: {describe(counts.truncated)}; the longest conversation has "
        f"{counted(counts.longest_conversation, 'token')}\n"
        f"left with no label, and dropped: {describe(counts.unlabelled)}"
    )


def tokenize_chat(arguments: argparse.Namespace, tokenizer: _tokenizer.Tokenizer) -> None:
    template = Template(tokenizer, arguments.tokenizer)
    length = arguments.sequence_length or min(DEFAULT_CHAT_LIMIT, int(tokenizer.model_max_length))
    conversations = (
        conversation
        for path in arguments.inputs
        for conversation in _chat.conversations(path, arguments.field or "messages", template)
    )
    with atomic_file(arguments.out) as file:
        fits = arguments.sequence_length is None
        counts, width = _chat.write_rows(conversations, template, length + 1, fits, file)
        if counts.rows == 0:
            raise InputError(
                f"{arguments.inputs[0]}: no conversation has an assistant's turn within its first "
                f"{length + 1} tokens\n{describe_losses(counts)}"
            )

    note(
        f"{arguments.out}: {counted(counts.rows, 'row')} of {width} tokens; {counts.labels} are "
        f"labelled, and {counts.rows * width - counts.tokens} are padding"
    )
    note(describe_losses(counts))
    print(f"data:\n  tensors: {as_job_path(arguments.out)}")


def main(words: list[str]) -> int:
    """Returns the exit status."""
    arguments = parse_arguments(words)
    try:
        try:
            check_paths(arguments)
            tokenizer = _tokenizer.load(arguments.tokenizer)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        (tokenize_chat if arguments.chat else tokenize_text)(arguments, tokenizer)
    except Error as error:
        note(f"error: {error}")
        return 2 if isinstance(error, InputError) else 1
    return 0
