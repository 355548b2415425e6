"""`python -m dtc.tokenize`, with tokenizers that are made on the spot."""

import json
import random
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from harness import execute, train
from jobs import LLAMA, check, language_job
from safetensors.numpy import load_file
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)
from transformers import AutoTokenizer, ByT5Tokenizer, PreTrainedTokenizerFast

from dtc.tokenize import _sources
from dtc.tokenize._command import main

WORDS = ["the", "then", "sea", "seal", "Hello", "12345", "héllo", "海", "😀", "\n", "\n\n", "  "]
SPECIALS = ["<s>", "</s>", "<turn>", "<over>"]
HEADER = "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"


def each_turn(body):
    return "{% for m in messages %}" + body + "{% endfor %}"


TURNS = each_turn("<turn>{{ m.role }}\n{{ m.content }}<over>{{ '\\n' }}") + HEADER


def text_of(count, seed=0):
    rng = random.Random(seed)
    return "".join(rng.choice(WORDS) + rng.choice(["", " "]) for _ in range(count))


def make_tokenizer(folder, style="bytes", template=TURNS):
    """`bytes` is like GPT-2's. `pieces` is like Llama 2's, and puts <s> and a space first."""
    core, alphabet = Tokenizer(models.BPE()), []
    if style == "bytes":
        core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        core.post_processor = processors.ByteLevel(trim_offsets=True)
        core.decoder, alphabet = decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet()
    else:
        core.normalizer = normalizers.Sequence(
            [normalizers.Prepend("_"), normalizers.Replace(" ", "_")]
        )
        core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    trainer = trainers.BpeTrainer(
        vocab_size=320, special_tokens=SPECIALS, initial_alphabet=alphabet, show_progress=False
    )
    core.train_from_iterator([text_of(50, seed) for seed in range(20)], trainer)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>", eos_token="</s>")
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    return AutoTokenizer.from_pretrained(folder)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Tests that follow start programs, and the library's threads would warn of each fork.
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")


@pytest.fixture
def tokenize(capsys):
    def run(words, status=0):
        capsys.readouterr()
        assert main(["--tokenizer", "model", *words.split()]) == status
        return capsys.readouterr()

    return run


def write_lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def chat(*contents):
    roles = ["user", "assistant"] * len(contents)
    return {"messages": [{"role": r, "content": c} for r, c in zip(roles, contents, strict=False)]}


def labelled_runs(tokenizer, row=0):
    """The text of each stretch of labelled tokens."""
    tensors = load_file("out.safetensors")
    ids, labels = tensors["input_ids"][row], tensors["labels"][row]
    assert ((labels == ids) | (labels == -100)).all()
    runs = np.split(labels, np.flatnonzero(np.diff(labels == -100)) + 1)
    return [tokenizer.decode(run) for run in runs if run[0] != -100]


@pytest.mark.parametrize("style", ["bytes", "pieces"])
def test_a_file_read_in_blocks_gives_the_tokens_of_the_whole(style, tokenize, monkeypatch):
    tokenizer, text = make_tokenizer("model", style), text_of(4000) + "海😀" * 1500 + text_of(50)
    monkeypatch.setattr(_sources, "BLOCK_CHARACTERS", 700)
    Path("book.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    tokenize("book.txt -o out.npy")
    assert np.load("out.npy").tolist() == [*tokenizer(text).input_ids, tokenizer.eos_token_id]
    assert np.load("out.npy").dtype == np.uint16


def test_documents_are_separated_and_the_printed_lines_train(tokenize, tmp_path):
    tokenizer, texts = make_tokenizer("model", "pieces"), [text_of(9, seed) for seed in range(3)]
    lines = [json.dumps({"body": text}) for text in [texts[0], "", texts[1]]]
    Path("a.txt").write_bytes("\r\n \r\n".join(lines).encode("utf-8-sig"))
    write_lines("b.jsonl", [{"body": texts[2]}])
    printed = tokenize("a.txt --field body b.jsonl -o new/[a]:#*.npy --sequence-length 4")
    expected = [id_ for text in texts for id_ in [*tokenizer(text).input_ids, 1]]
    assert np.load("new/[a]:#*.npy").tolist() == expected
    assert f"{len(expected)} tokens of uint16, from 3 documents" in printed.err

    job = {"model": {"config": LLAMA | {"vocab_size": 320}}, "train": {"epochs": 1}}
    run = train(job | yaml.safe_load(printed.out), tmp_path)
    assert sum(run.column("tokens")) == (len(expected) - 1) // 4 * 4


def test_a_large_vocabulary_takes_32_bits(tokenize):
    core = Tokenizer(models.WordLevel({f"w{id_}": id_ for id_ in range(65537)}))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    PreTrainedTokenizerFast(tokenizer_object=core).save_pretrained("model")
    Path("a.txt").write_text("w65536 w7")
    assert "nothing separates" in tokenize("a.txt a.txt -o out.npy").err
    assert np.load("out.npy").tolist() == [65536, 7] * 2
    Path("a.txt").write_text("unknown")
    assert "model: fails on the text" in tokenize("a.txt -o other.npy", status=2).err


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        pytest.param(TURNS, ["a|the seal <over>", "b|the sea<over>"], id="plain"),
        pytest.param(
            "{{ bos_token }}<turn>system\nthe sea<over>" + TURNS.replace("content", "content|trim"),
            ["a|the seal<over>", "b|the sea<over>"],
            id="default-system-prompt-and-trimming",
        ),
        pytest.param(
            TURNS.replace("m.content", "m.content if loop.last else m.content.split('|')[-1]"),
            ["the seal <over>", "b|the sea<over>"],
            id="earlier-reasoning-dropped",
        ),
        pytest.param(
            TURNS.replace("\n{{", "\n{{ 'hm ' if loop.last and m.role == 'assistant' }}{{", 1),
            ["a|the seal <over>", "hm b|the sea<over>"],
            id="last-turn-has-a-lead",
        ),
        pytest.param(
            each_turn(
                "{% if m.role == 'user' %}<turn>{{ 'system ' if loop.revindex <= 2 }}"
                "{{ m.content }}<over>{% else %}{{ m.content }} </s>{% endif %}"
            ),
            ["a|the seal  </s>", "b|the sea </s>"],
            id="system-prompt-moves",
        ),
        pytest.param(
            TURNS + "{{ '' if add_generation_prompt else eos_token }}",
            ["a|the seal <over>", "b|the sea<over>\n</s>"],
            id="eos-at-the-end",
        ),
        pytest.param(
            TURNS.replace(
                "<over>", "{{ '</s>' if loop.last and loop.index is even else '<over>' }}"
            ),
            ["a|the seal <over>", "b|the sea</s>"],
            id="last-turn-ends-otherwise",
        ),
        pytest.param(
            each_turn("{{ m.role }}:{{ m.content|trim }}.\n"),
            ["a|the seal.", "b|the sea."],
            id="no-special-tokens",
        ),
    ],
)
def test_only_the_assistants_turns_are_labelled(template, expected, tokenize):
    tokenizer = make_tokenizer("model", template=template)
    conversation = chat("b|the sea", "a|the seal ", "<turn>assistant\nthe seal", "b|the sea")
    write_lines("a.jsonl", [conversation])
    tokenize("--chat a.jsonl -o out.safetensors")
    assert labelled_runs(tokenizer) == expected
    whole = tokenizer.apply_chat_template(conversation["messages"]).input_ids
    assert load_file("out.safetensors")["input_ids"].tolist() == [whole]


def test_a_token_that_spans_the_header_and_the_content_is_labelled(tokenize):
    tokenizer = make_tokenizer("model", template=each_turn("{{ m.role }}: {{ m.content }}</s>"))
    assert len(tokenizer(" Hello").input_ids) == 1
    write_lines("a.jsonl", [chat("the", "Hello", "the", "", "the", "😀")])
    tokenize("--chat a.jsonl -o out.safetensors")
    assert labelled_runs(tokenizer) == [" Hello</s>", "</s>", " 😀</s>"]


def test_a_tokenizer_without_offsets_and_a_tool_call(tokenize):
    tokenizer = ByT5Tokenizer()
    tokenizer.chat_template = "{{ tools }}" + each_turn(
        "{{ m.role }}:{{ m.tool_calls[0].name if 'tool_calls' in m else m.content }}</s>"
    )
    tokenizer.save_pretrained("model")
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Hello"}], "tool_calls": None},
        {"role": "assistant", "content": None, "tool_calls": [{"name": "look"}]},
        {"role": "tool", "content": "sea"},
        {"role": "assistant", "content": "seal", "weight": 0},
        {"role": "assistant", "content": "海"},
    ]
    write_lines("a.jsonl", [{"messages": messages, "tools": [{"name": "look"}]}])
    tokenize("--chat a.jsonl -o out.safetensors")
    assert labelled_runs(tokenizer) == ["look</s>", "海</s>"]
    text = tokenizer.decode(load_file("out.safetensors")["input_ids"][0])
    assert text.startswith("[{'name': 'look'}]user:Hello</s>")


def test_rows_are_padded_truncated_and_counted(tokenize, tmp_path):
    tokenizer, long = make_tokenizer("model"), "sea " * 40
    write_lines("a.jsonl", [chat("the", "sea"), chat("the", long), chat(long, "sea"), chat("the")])
    printed = tokenize("--chat a.jsonl -o out.safetensors --sequence-length 31")
    assert "truncated: 2 (first: a.jsonl:2)" in printed.err
    assert "no label, and dropped: 2 (first: a.jsonl:3)" in printed.err
    ids = load_file("out.safetensors")["input_ids"]
    short, cut = (
        tokenizer.apply_chat_template(chat("the", text)["messages"]).input_ids
        for text in ("sea", long)
    )
    assert ids.tolist() == [short + [tokenizer.eos_token_id] * (32 - len(short)), cut[:32]]
    assert labelled_runs(tokenizer) == ["sea<over>"]

    job = language_job(tmp_path, LLAMA | {"vocab_size": 320})
    run = check(job | {"data": yaml.safe_load(printed.out)["data"] | {"shuffle": False}}, tmp_path)
    assert f"2 rows of 32 tokens; {run.column('tokens')[0]} are labelled" in printed.err


TEXT = "-o out.npy"
CHAT = "--chat -o out.safetensors"


def test_bad_lines_are_named_and_leave_the_output_alone(tokenize):
    make_tokenizer("model", template="{{ raise_exception('too many') if messages[4] }}" + TURNS)
    good = json.dumps({"text": "the"} | chat("the", "sea")).encode()
    call = {"role": "assistant", "tool_calls": [{}]}
    cases = [
        (TEXT, b'{"text": "the', "is not JSON: Unterminated string starting at column 10"),
        (TEXT, b"[" * 100000, "is not JSON"),
        (TEXT, b'{"text": "\xe9"}', "is not UTF-8"),
        (TEXT, b'{"text": "\\ud83d"}', "has the unpaired surrogate"),
        (TEXT, {"text": None}, "the field 'text' must be a string"),
        (TEXT, {"body": "the"}, "has no field 'text', but ['body']"),
        (TEXT, chat("the"), "is a conversation, which needs --chat"),
        (TEXT, 7, "expected an object"),
        (CHAT, {"messages": []}, "expected a list of messages"),
        (CHAT, [{"from": "human", "value": "the"}], "message 1: expected the form"),
        (CHAT, [{"role": "gpt", "content": "the"}], "message 1: the role 'gpt' is none of"),
        (CHAT, chat("the", 7), "message 2: the content must be a string"),
        (CHAT, chat("the", "\ud83d"), "has the unpaired surrogate"),
        (CHAT, [{"role": "assistant", "weight": 0.5}], "message 1: the weight must be 0 or 1"),
        (CHAT, [call], "message 1: has tool_calls, which the chat template leaves out"),
        (CHAT, chat(*"abcde"), "the chat template fails: too many"),
    ]
    for flags, line, cause in cases:
        Path(flags.split()[-1]).write_text("old")
        bad = line if isinstance(line, bytes) else json.dumps(line).encode()
        Path("a.jsonl").write_bytes(b"\n".join([good, b"", bad, good]))
        assert f"error: a.jsonl:3: {cause}" in tokenize(f"a.jsonl --force {flags}", status=2).err
        assert Path(flags.split()[-1]).read_text() == "old"
    assert not list(Path().glob(".*"))


def test_a_turn_that_changes_others_is_refused(tokenize):
    make_tokenizer("model", template="{{ messages[-1].content|length }}" + TURNS)
    write_lines("a.jsonl", [chat("the", "sea")])
    assert "a.jsonl:1: message 2: cannot be labelled" in tokenize(f"a.jsonl {CHAT}", status=2).err


def test_bad_arguments_are_refused(tokenize):
    make_tokenizer("model")
    make_tokenizer("base", template=None)
    Path("bare").mkdir()
    Path("bare/config.json").write_text('{"model_type": "gpt2"}')
    Path("in.npy").write_text("the sea")
    Path("link.npy").symlink_to("in.npy")
    Path("latin.txt").write_bytes(b"the\r\nh\xe9llo")
    Path("empty.txt").touch()
    write_lines("a.jsonl", [chat("the")])
    cases = {
        "in.npy -o link.npy --force": "link.npy: is also an input",
        "a.jsonl -o in.npy": "in.npy: already exists",
        "in.npy -o out.bin": "out.bin: tokens are written as .npy",
        "in.npy -o in.npy/out.npy": "cannot create",
        f"none.txt {TEXT}": "none.txt: no such file",
        f"model {TEXT}": "model: is a folder",
        f"latin.txt {TEXT}": "latin.txt:2: is not UTF-8",
        f"empty.txt {TEXT}": "has no text",
        f"a.jsonl {CHAT}": "no conversation has an assistant's turn",
        f"a.jsonl {CHAT} --tokenizer base": "base: has no chat template",
        f"in.npy {TEXT} --tokenizer bare": "--tokenizer bare: ",
        f"in.npy {TEXT} --tokenizer model/tokenizer.json": "give the folder",
    }
    for words, cause in cases.items():
        assert cause in tokenize(words, status=2).err
    assert Path("in.npy").read_text() == "the sea"
    assert not list(Path().glob("out.*"))


def test_the_command_does_without_torch():
    make_tokenizer("model")
    Path("a.txt").write_text("the sea")
    Path("torch.py").write_text("raise SystemExit('torch was imported')")
    command = ["-m", "dtc.tokenize", "a.txt", "--tokenizer", "model", "-o", "out.npy"]
    assert execute(sys.executable, *command).stderr.startswith("out.npy: ")
