# A model written as IR. From the repository's root:
#   ./dev exec python examples/spirals/make_data.py
#   build/bin/dtc train examples/spirals/job.yaml
model: {ir: model.mlir}
data: {tensors: spirals.safetensors, eval_fraction: 0.2}
train: {epochs: 10, batch_size: 64}
optimizer: {name: adam, learning_rate: 0.01}
