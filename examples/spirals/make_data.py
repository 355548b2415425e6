"""Writes spirals.safetensors beside this file: one tensor for each input of model.mlir."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

ROWS = 2000

random = np.random.default_rng(0)
classes = random.integers(3, size=ROWS)
radii = random.uniform(0.1, 1, ROWS)
angles = 2 * np.pi * (radii + classes / 3) + random.normal(0, 0.15, ROWS)
points = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1).astype(np.float32)
save_file({"points": points, "classes": classes}, Path(__file__).with_name("spirals.safetensors"))
