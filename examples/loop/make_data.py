"""Writes rows.safetensors beside this file. Counters start at 0 and at 1 in alternate steps."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

x, start = np.ones((4, 3), np.float32), np.array([0, 0, 1, 1], np.int64)
save_file({"x": x, "start": start}, Path(__file__).with_name("rows.safetensors"))
