"""Run `./dev exec lit -v build/test`, or name a folder or file below it."""

import os
from pathlib import Path

import lit.formats

config.name = "dtc"
config.test_format = lit.formats.ShTest()
config.test_source_root = str(Path(__file__).parent)
config.suffixes = [".mlir", ".test"]
config.excludes = ["docs", "e2e", "Inputs", "random", "unit"]

# `not` and `split-file` lie beside FileCheck.
folders = [config.dtc_tools, str(Path(config.filecheck).parent), config.environment["PATH"]]
config.environment["PATH"] = os.pathsep.join(folders)

# Turns a model into a training step whose last micro-batch is short.
step = (
    "--dtc-training-step='batch-size=7 optimizer=momentum learning-rate=0.1'"
    " --dtc-schedule-micro-batches=size=3"
)
config.substitutions.append(("%{step}", step))
config.substitutions.append(("%{faults}", str(Path(config.dtc_tools) / "dtc-faults.so")))
