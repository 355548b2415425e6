"""Writes, beside this file, points and their side of a blurred plane, and some narrower points."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

ROWS = 1024

random = np.random.default_rng(0)
x = random.standard_normal((ROWS, 32), dtype=np.float32)
y = (x @ random.standard_normal(32) + random.standard_normal(ROWS) > 0).astype(np.int64)
save_file({"x": x, "y": y}, Path(__file__).with_name("rows.safetensors"))
save_file({"x": x[:, :4].copy()}, Path(__file__).with_name("narrow.safetensors"))
