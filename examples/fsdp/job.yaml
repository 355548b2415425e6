# Fully sharded data parallelism, with a frozen layer. From the repository's root:
#   ./dev exec python examples/fsdp/make_data.py
#   build/bin/dtc train examples/fsdp/job.yaml
#
# `planned_bytes` in the run's summary.json shows what a rank holds. With any of these, it changes and
# no bit of any loss does:
#   --set strategy.sharding.stage=2    --set strategy.sharding.stage=1    --set strategy.sharding=false
#
# The same holds under `--set strategy.amp=true`.
model:
  mlp: {sizes: [4096, 4096, 4096, 2], activation: none, bias: [false, true, false], loss: mean}
  frozen: ["layers.1.*"]
data: {tensors: rows.safetensors}
train: {steps: 20, batch_size: 16}
optimizer: {name: adamw, learning_rate: 0.001, clip: {global_norm: 0.5}}
parallel: {data: 2}
strategy:
  sharding: {stage: 3}
