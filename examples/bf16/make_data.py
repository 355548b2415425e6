"""Writes rows.safetensors beside this file: 200 rows of uniform noise."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

x = np.random.default_rng(0).random((200, 1000), dtype=np.float32)
save_file({"x": x}, Path(__file__).with_name("rows.safetensors"))
