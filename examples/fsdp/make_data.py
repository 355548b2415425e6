"""Writes rows.safetensors beside this file: 20 batches of 16 uniform rows."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

x = np.random.default_rng(0).random((320, 4096), dtype=np.float32)
save_file({"x": x}, Path(__file__).with_name("rows.safetensors"))
