# A PyTorch module with convolutions and batch norm, on two ranks that share its state.
# From the repository's root:
#   ./dev exec python examples/torch/import_model.py
#   build/bin/dtc train examples/torch/job.yaml
model: {ir: imported/model.mlir, weights: imported/weights.safetensors}
data: {tensors: imported/data.safetensors, eval_fraction: 0.125}
train: {steps: 100, batch_size: 32, micro_batch_size: 16}
optimizer: {name: adamw, learning_rate: 1e-2}
parallel: {data: 2}
strategy: {sharding: {stage: 3}}
