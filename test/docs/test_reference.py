"""docs/reference is what the .td files say, and its examples of model ops are valid."""

import re
import subprocess
import sys

from pages import BIN, ROOT, examples_of


def contents_of(folder):
    return {page.name: page.read_text() for page in folder.iterdir()}


def test_reference_is_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "reference.py", tmp_path], check=True)
    assert contents_of(ROOT / "docs" / "reference") == contents_of(tmp_path), (
        "run ./dev exec python scripts/reference.py"
    )


def as_function(example):
    """The example's statements, with an argument for each value that they use and do not make."""
    types = {}
    for operands, signature in re.findall(r"train\.\w+([^:]*): (\(.*?\)|\S+)", example):
        listed = re.findall(r"tensor<.*?>", signature)
        for index, value in enumerate(re.findall(r"%\w+", operands)):
            types[value] = listed[min(index, len(listed) - 1)]
    made = re.findall(r"%\w+(?=[%\w, ]* =|: tensor)", example)
    arguments = ", ".join(f"{value}: {kind}" for value, kind in types.items() if value not in made)
    return f"func.func @example({arguments}) {{\n{example}return\n}}"


def test_examples_of_model_ops_verify():
    examples = examples_of(ROOT / "docs" / "reference" / "model-ops.md")
    whole = [each.text for each in examples if each.language == "mlir" and "..." not in each.text]
    modules = [as_function(text) for text in whole if text.startswith("%")]
    modules += [text for text in whole if "%" not in text]
    assert len(modules) > 10
    source = "\n// -----\n".join(modules)
    subprocess.run([BIN / "dtc-opt", "--split-input-file"], input=source, text=True, check=True)
