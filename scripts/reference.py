"""Writes docs/reference from the TableGen records of the dialects and passes.

mlir-tblgen's own pages mix stable ops with internal ones, give syntax as raw assembly formats, and
leave out the options' defaults. So this lays out the same records itself.
"""

import argparse
import json
import re
import subprocess
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "<!-- Generated from the .td files by `./dev exec python scripts/reference.py`. -->"

NOTATION = """\
In each op's syntax, `%name` is a value and `NAME` is the attribute `name`. `...` follows what
may repeat, and `⟨ ⟩` enclose what is optional. `SIGNATURE` is `(operand types) -> result types`.
Other attributes go in braces before the colon."""

MODEL_OPS = """\
# Model ops

These ops of the `train` dialect are what [a model file](../models.md#models-as-mlir-files) is made
of. **Their syntax and meaning are stable** from release to release."""

INTERNAL_OPS = """\
# Internal ops

Passes make these ops, and a model cannot use them. **They may change in any release.**
[Architecture](../architecture.md) says where each dialect is used."""

PASSES = """\
# Passes

`dtc-opt` runs each as `--NAME`, or `--NAME='OPTION=VALUE ...'`. `passes/Pipeline.cc` has their
order in a job. Like the [internal ops](internal-ops.md), passes may change in any release."""

# The attributes that only passes make. An attribute cannot carry the ops' trait for that.
INTERNAL_ATTRIBUTES = {"coordinate", "cut", "index_bound"}
OPTION_TYPES = {"std::string": "text", "bool": "flag", "double": "number"}
# For the summaries of constraints.
PLAIN_WORDS = {
    r" with at most .*": "",  # These limits are the same for all, and stand once on the page.
    r"An Attribute containing .*": "`dense<...>` elements",
    r" attribute| values| of any type|ranked |flat ": "",
    r"(\d+)-bit (signless )?integer": r"i\1",
    r"(\d+)-bit float": r"f\1",
    r"bfloat16 type": "bf16",
    r"i64 dense array": "list of i64",
    r"dictionarys": "dictionaries",
    r"^any$": "attribute",
}
# How an attribute is written, by how it is stored.
SPELLINGS = {"StringAttr": '"{}"', "FlatSymbolRefAttr": "@{}", "DenseI64ArrayAttr": "[{}]"}

type Record = dict[str, Any]


class Records:
    """All that one .td file defines or includes."""

    def __init__(self, source: Path) -> None:
        prefix = subprocess.check_output(["llvm-config", "--includedir"], text=True).strip()
        command = ["llvm-tblgen", "--dump-json", "-I", str(ROOT), "-I", prefix, str(source)]
        self.by_name: dict[str, Any] = json.loads(subprocess.check_output(command))

    def __getitem__(self, reference: Record) -> Record:
        record: Record = self.by_name[reference["def"]]
        return record

    def of_class(self, name: str) -> list[Record]:
        return [self.by_name[each] for each in self.by_name["!instanceof"].get(name, [])]


def is_a(record: Record, name: str) -> bool:
    return name in record["!superclasses"]


def prose(text: str) -> str:
    """A summary or description as Markdown, in which a formula's signs are no markup."""
    pieces = re.split(r"(```.*?```|`[^`]*`)", textwrap.dedent(text).strip(), flags=re.DOTALL)
    pieces[::2] = [re.sub(r"([*<|])", r"\\\1", piece) for piece in pieces[::2]]
    return "".join(pieces)


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) if rows else ""


def paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(part for part in parts if part)


def section(name: str, record: Record, *details: str) -> str:
    summary, description = prose(record["summary"]), prose(record["description"] or "")
    return paragraphs([f"### `{name}`", f"**{summary}**", description, *details])


def index(names: Iterable[str]) -> str:
    links = (f"[`{name}`](#{re.sub(r'[^\w-]', '', name)})" for name in names)
    return textwrap.fill(", ".join(links), 120, break_long_words=False, break_on_hyphens=False)


def arguments(records: Records, op: Record, field: str) -> dict[str, Record]:
    found = {name: records[reference] for reference, name in op[field]["args"]}
    return {
        name: records[record["constraint"]] if is_a(record, "OpVariable") else record
        for name, record in found.items()
    }


def describe(records: Records, constraint: Record) -> str:
    """What an operand, an attribute or a result may be."""
    if is_a(constraint, "EnumInfo"):
        return ", ".join(f"`{records[case]['str']}`" for case in constraint["enumerants"])
    if constraint["!name"] == "UnitAttr":
        return "flag"
    for wrapper, words in [("Variadic", "any number, each a {}"), ("Optional", "optional {}")]:
        if is_a(constraint, wrapper):
            return words.format(describe(records, records[constraint["baseType"]]))
    text: str = constraint["summary"]
    for pattern, plain in PLAIN_WORDS.items():
        text = re.sub(pattern, plain, text)
    if constraint.get("defaultValue"):
        return f"{text}, by default {constraint['defaultValue']}"
    return f"optional {text}" if constraint.get("isOptional") else text


def placeholder(key: str, constraint: Record) -> str:
    if not is_a(constraint, "Attr"):
        return f"%{key}..." if is_a(constraint, "Variadic") else f"%{key}"
    if key == "sym_name":
        return "@NAME"
    storage = (constraint["storageType"] or "").strip().removeprefix("::mlir::")
    return SPELLINGS.get(storage, "{}").format(key.upper())


def syntax(records: Records, name: str, op: Record) -> str:
    """The op's assembly format, as it looks in use."""
    if not op["assemblyFormat"]:
        return ""
    known = arguments(records, op, "arguments")
    results = arguments(records, op, "results")

    def values(group: dict[str, Record]) -> str:
        return ", ".join(placeholder(*item) for item in group.items() if not is_a(item[1], "Attr"))

    def spell(match: re.Match[str]) -> str:
        word = match[0]
        if key := match["variable"]:
            if key not in known:
                return "{ ... }"
            return "" if known[key]["!name"] == "UnitAttr" else placeholder(key, known[key])
        if word.startswith(("type(", "custom<Types>")):
            return "TYPE"
        if word.startswith("functional-type"):
            return "SIGNATURE"
        words = {"attr-dict": "", "operands": values(known), "(": "⟨", ")?": "⟩"}
        return words.get(word, match["literal"] or (match["custom"] or "").upper())

    form = re.sub(r"custom<\w+>\((\$\w+)\)", r"\1", op["assemblyFormat"])
    # Clauses that may come in any order are shown as optional ones.
    form = re.sub(r"oilist\((.*?)\)", lambda match: f"({match[1].replace('|', ')? (')})?", form)
    element = (
        r"`(?P<literal>[^`]+)`|\$(?P<variable>\w+)\^?|attr-dict|operands|\(|\)\?"
        r"|(?:custom<(?P<custom>\w+)>|functional-type|type)\((?:[^()]|\([^()]*\))*\)"
    )
    text = " ".join(filter(None, map(spell, re.finditer(element, form))))
    text = re.sub(r"(?<=[(\[⟨]) | (?=[,)\]⟩])", "", text)
    if text.count("⟨") != text.count("⟩"):
        raise SystemExit(f"{name}: cannot read its assembly format")
    line = f"{values(results)} = {name} {text}".removeprefix(" = ")
    return f"```text\n{textwrap.fill(line, 100, subsequent_indent='    ')}\n```"


def op_sections(records: Records, ops: list[Record]) -> str:
    by_name = {f"{records[op['opDialect']]['name']}.{op['opName']}": op for op in ops}
    sections = [index(sorted(by_name))]
    for name, op in sorted(by_name.items()):
        alike = defaultdict(list)
        for field in ["arguments", "results"]:
            for key, each in arguments(records, op, field).items():
                alike[describe(records, each)].append(f"`{'' if is_a(each, 'Attr') else '%'}{key}`")
        rows = [[", ".join(keys), description] for description, keys in alike.items()]
        details = [syntax(records, name, op), table(["Name", "Is"], rows)]
        sections.append(section(name, op, *details))
    return paragraphs(sections)


def definition_sections(records: Records, definitions: list[Record]) -> str:
    """For attributes and types."""
    sections = []
    for each in sorted(definitions, key=lambda each: str(each["mnemonic"])):
        sigil = "#" if is_a(each, "AttrDef") else "!"
        name = f"{sigil}{records[each['dialect']]['name']}.{each['mnemonic']}"
        keys = ", ".join(f"`{key}`" for _, key in each["parameters"]["args"])
        sections.append(section(name, each, keys and f"Parameters: {keys}"))
    return paragraphs(sections)


def own(records: Records, kind: str, dialect: Record) -> list[Record]:
    field = "opDialect" if kind == "Op" else "dialect"
    return [each for each in records.of_class(kind) if records[each[field]] is dialect]


def op_pages() -> dict[str, str]:
    model, internal = [MODEL_OPS], [INTERNAL_OPS, NOTATION]
    for name in ["train", "dist", "exec"]:
        records = Records(ROOT / "dialects" / name / f"{name.title()}.td")
        (dialect,) = (each for each in records.of_class("Dialect") if each["name"] == name)
        ops, definitions = own(records, "Op", dialect), own(records, "AttrOrTypeDef", dialect)
        overview = paragraphs([prose(dialect["summary"]) + ".", prose(dialect["description"])])
        if name == "train":
            stable = [op for op in ops if "Train_Internal" not in (t["def"] for t in op["traits"])]
            initial = [each for each in definitions if each["mnemonic"] not in INTERNAL_ATTRIBUTES]
            limits = f"Each value is a {records.by_name['Train_Tensor']['summary']}."
            model += [prose(dialect["description"]), limits, NOTATION]
            model += ["## Ops", op_sections(records, stable)]
            model += ["## Attributes", definition_sections(records, initial)]
            ops = [op for op in ops if op not in stable]
            definitions = [each for each in definitions if each not in initial]
            overview = "What passes add to the [model ops](model-ops.md) to make a training step."
        internal += [f"## The `{name}` dialect", overview, op_sections(records, ops)]
        internal.append(definition_sections(records, definitions))
    return {"model-ops.md": paragraphs(model), "internal-ops.md": paragraphs(internal)}


def pass_section(records: Records, record: Record) -> str:
    rows = []
    for option in (records[each] for each in record["options"]):
        kind = OPTION_TYPES.get(option["type"], "integer")
        default = option["defaultValue"].strip('"')
        rows.append(
            [
                f"`{option['argument']}`",
                f"list, each {kind}" if is_a(option, "ListOption") else kind,
                default and f"`{default}`",
                prose(option["description"]),
            ]
        )
    return section(record["argument"], record, table(["Option", "Is", "Default", "Meaning"], rows))


def pass_page() -> str:
    parts = [PASSES]
    for title, folder in [("Compiling", "passes"), ("Checking, in `dtc-opt` only", "compiler")]:
        sections = {}
        for source in (ROOT / folder).rglob("*.td"):
            # A file that includes nothing is a part of one that does.
            if re.search(r"^include ", source.read_text(), re.MULTILINE):
                records = Records(source)
                for each in records.of_class("PassBase"):
                    sections[each["argument"]] = pass_section(records, each)
        names = sorted(sections)
        parts += [f"## {title}", index(names), *(sections[name] for name in names)]
    return paragraphs(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "docs" / "reference")
    folder = parser.parse_args().folder
    folder.mkdir(exist_ok=True)
    for name, text in (op_pages() | {"passes.md": pass_page()}).items():
        (folder / name).write_text(f"{NOTICE}\n\n{text}\n")


if __name__ == "__main__":
    main()
