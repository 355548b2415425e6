# A loop whose trip count depends on the data, on two ranks that share AdamW's state.
# From the repository's root:
#   build/bin/dtc train examples/loop/job.yaml
#
# All entries of the weight stay equal to one number w, so the loss is (3w)^5 and (3w)^4 in turn:
# 7.59375e-5, 4.66930e-4, 6.28149e-5...
model: {ir: model.mlir}
data: {tensors: rows.safetensors, shuffle: false}
train: {steps: 10, batch_size: 2}
optimizer: {name: adamw}
parallel: {data: 2}
strategy: {sharding: {stage: 1}}
