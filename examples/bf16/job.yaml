# Mixed precision in bfloat16. From the repository's root:
#   ./dev exec python examples/bf16/make_data.py
#   build/bin/dtc train examples/bf16/job.yaml --out runs/o1
#   build/bin/dtc train examples/bf16/job.yaml --out runs/o2 --set strategy.amp.level=O2
#
# O1 rounds its fp32 parameters before each use, and O2 stores that same rounding of its master
# weights. So `dtc export` gives the same bits for both runs, also with `--set strategy.sharding=true`.
model:
  mlp: {sizes: [1000, 1000, 1000, 10], activation: relu, loss: mean}
data: {tensors: rows.safetensors}
train: {epochs: 1, batch_size: 40}
optimizer: {name: adamw, learning_rate: 1e-5, weight_decay: 1e-5, clip: {global_norm: 1}}
parallel: {data: 2}
strategy:
  amp: {dtype: bfloat16, level: O1}
