from pathlib import Path
from typing import Any

from dtc._errors import InputError

# One of Transformers', which is an optional dependency.
type Tokenizer = Any


def load(name: str) -> Tokenizer:
    try:
        from transformers import AutoTokenizer
    except ImportError as error:
        raise InputError(
            f"this needs Transformers: pip install 'dtc[tokenize]' ({error})"
        ) from None

    if Path(name).is_file():
        raise InputError(f"--tokenizer {name}: is a file; give the folder that holds it")
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # Each file format and each step of a download has its own kind.
        cause = "cannot load it" if Path(name).is_dir() else "is not a folder, nor found on the hub"
        raise InputError(f"--tokenizer {name}: {cause}: {error}") from None
    # From a config.json alone, Transformers makes a tokenizer that drops all text.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"--tokenizer {name}: has no vocabulary; is tokenizer.json missing?")
    return tokenizer


def call(tokenizer: Tokenizer, text: str | list[str], **options: bool) -> Any:
    try:
        return tokenizer(text, return_attention_mask=False, verbose=False, **options)
    except Exception as error:  # The tokenizers library has no kind of its own.
        raise InputError(
            f"--tokenizer {tokenizer.name_or_path}: fails on the text: {error}"
        ) from None


def encode(tokenizer: Tokenizer, texts: list[str]) -> list[list[int]]:
    """Adds no special tokens."""
    return list(call(tokenizer, texts, add_special_tokens=False)["input_ids"])
