# The smallest pipeline: a product's raw result crosses to the second stage. From the repository's root:
#   ./dev exec python examples/strategy/make_data.py
#   build/bin/dtc train examples/strategy/boundary.yaml
model: {ir: boundary.mlir}
data: {tensors: narrow.safetensors}
train: {steps: 20, batch_size: 8}
optimizer: {name: momentum, learning_rate: 0.01, momentum: 0.9}
parallel: {pipeline: 2}
strategy:
  pipeline: {schedule_mode: 1F1B, micro_batch_size: 2, accumulate_steps: 4}
