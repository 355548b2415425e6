"""Times a checkpoint of GPT-2 124M and AdamW's state beside a plain synced write of as many bytes.

./dev exec python benchmarks/saving.py [FOLDER_ON_THE_DISK_TO_TEST]
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIN = Path(__file__).resolve().parents[1] / "build" / "bin"
ROUNDS = 5
JOB = {
    "model": {"config": {"model_type": "gpt2"}},
    "data": {"text": "text", "sequence_length": 8},
    "train": {"steps": 1, "batch_size": 1},
    "optimizer": {"name": "adamw"},
}


def time_save(program: Path, run: Path) -> tuple[float, int]:
    """Seconds and bytes."""
    subprocess.run([BIN / "dtc-run", program, "--out", run], check=True, capture_output=True)
    seconds = json.loads((run / "summary.json").read_text())["save_seconds"]
    size = sum(file.stat().st_size for file in run.glob("checkpoints/**/*") if file.is_file())
    shutil.rmtree(run)
    return seconds, size


def time_plain_write(path: Path, size: int) -> float:
    block = memoryview(os.urandom(1 << 20))
    start = time.perf_counter()
    with path.open("wb", buffering=0) as file:
        while size > 0:
            size -= file.write(block[:size])
        os.fsync(file.fileno())
    seconds = time.perf_counter() - start
    path.unlink()
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else ".") as name:
        folder = Path(name)
        (folder / "text").write_bytes(bytes(range(256)))
        (folder / "job.json").write_text(json.dumps(JOB))
        program = folder / "program"
        subprocess.run([BIN / "dtc", "compile", folder / "job.json", "-o", program], check=True)
        ratios = []
        for _ in range(ROUNDS):
            saved, size = time_save(program, folder / "run")
            plain = time_plain_write(folder / "plain", size)
            ratios.append(saved / plain)
            print(f"{size / 2**30:.2f} GiB: checkpoint {saved:.2f} s, plain write {plain:.2f} s")
        print(f"median ratio {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main()
