# A net whose author placed it on two stages. From the repository's root:
#   ./dev exec python examples/strategy/make_data.py
#   build/bin/dtc train examples/strategy/pipeline.yaml
#
# The lines of job.yaml work here too. Those for gradient merge and sharding also need
# `--set strategy.gradient_merge.k_steps=4` and `--set strategy.sharding.sharding_degree=1`.
model: {ir: pipeline.mlir}
data: {tensors: rows.safetensors}
train: {steps: 200, batch_size: 8}
optimizer: {name: momentum, learning_rate: 0.01, momentum: 0.9}
parallel: {pipeline: 2}
strategy:
  pipeline: {schedule_mode: 1F1B, micro_batch_size: 2, accumulate_steps: 4}
