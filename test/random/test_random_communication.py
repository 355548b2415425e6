"""The verifier and the interpreter judge random pipelines, of which some are broken, alike."""

import bisect
import itertools
import random
import re
import subprocess

from test_random_models import BIN

PROGRAMS = 150
REPLICAS = 2
SLOTS = 3
TYPE = "tensor<2xf32>"


def draw_stages(draw):
    """Each stage's ops, from one order for all. An exchange is a list of (sends, peer, slot)."""
    stages = [[] for _ in range(draw.randint(2, 4))]
    for _ in range(draw.randint(2, 10)):
        first, second = draw.sample(range(len(stages)), 2)
        slot = draw.randint(-1, SLOTS - 1)
        kind = draw.random()
        if kind < 0.1:
            stages[first].append('"data"')
        elif kind < 0.3:
            members = sorted({first, second, draw.randrange(len(stages))})
            for member in members:
                stages[member].append(f'"pipeline" among {members}')
        else:
            for ops, transfer in [
                (stages[first], (True, second, slot)),
                (stages[second], (False, first, slot)),
            ]:
                if ops and isinstance(ops[-1], list) and draw.random() < 0.4:
                    ops[-1].append(transfer)
                else:
                    ops.append([transfer])

    ops = max(stages, key=len)
    if draw.random() < 0.5:
        ops.insert(draw.randrange(len(ops)), ops.pop())
    elif draw.random() < 0.2:
        ops.pop(draw.randrange(len(ops)))
    return stages


def text_of_op(op):
    if isinstance(op, str):
        return f"dist.all_reduce {op} %x : ({TYPE}) -> {TYPE}"
    sends, receives = ([t for t in op if t[0] == side] for side in (True, False))

    def each(text, transfers):
        return ", ".join([text] * len(transfers))

    def route(transfers):
        return f"{[t[1] for t in transfers]} slots {[t[2] for t in transfers]}"

    return (
        f'dist.exchange "pipeline" send ({each("%x", sends)}) to {route(sends)} receive from '
        f"{route(receives)} : ({each(TYPE, sends)}) -> ({each(TYPE, receives)})"
    )


def lines_of(stages):
    sizes = f"train.batch_size = {REPLICAS * SLOTS}, train.micro_batch_size = 1"
    lines = [
        f"module attributes {{dist.mesh = {{data = {REPLICAS}, pipeline = {len(stages)}}}}} {{"
    ]
    for ops in stages:
        lines += [f"module attributes {{{sizes}}} {{", "func.func @step() {"]
        lines += [f"%x = train.constant dense<1.0> : {TYPE}", *map(text_of_op, ops)]
        lines += ["return", "}", "}"]
    return [*lines, "}", "// -----"]


def test_verdicts_agree(tmp_path):
    programs = [lines_of(draw_stages(random.Random(seed))) for seed in range(PROGRAMS)]
    ends = list(itertools.accumulate(map(len, programs)))
    file = tmp_path / "programs.mlir"
    file.write_text("\n".join(itertools.chain(*programs)))

    def errors(flag):
        """By seed. A split begins at the line of the marker that ends the one before."""
        command = [str(BIN / "dtc-opt"), str(file), "--split-input-file", flag]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert result.returncode in (0, 1), result.stderr
        found = re.findall(r"programs.mlir:(\d+) offset \S+ error: (.*)", result.stderr)
        return {bisect.bisect_right(ends, int(line)): message for line, message in found}

    refused = errors("--dtc-verify-communication")
    for kind in ("deadlock", "mismatch", "never matches"):
        assert sum(kind in message for message in refused.values()) >= 5
    assert len(refused) <= PROGRAMS // 2
    assert errors("--dtc-interpret").keys() == refused.keys()
    # The replicas now skip different slots.
    for rows in (1, 3):
        assert errors(f"--dtc-interpret=rows={rows}").keys() <= refused.keys()
