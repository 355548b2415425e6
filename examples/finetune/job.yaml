# Teaches a chat model to answer like a pirate. docs/fine-tuning.md fetches the model and makes the data.
model:
  pretrained: base

data:
  tensors: chats.safetensors
  eval_fraction: 0.1

train:
  epochs: 3
  batch_size: 6
  eval_every: 6

optimizer:
  name: adamw
  learning_rate: 1e-4
  weight_decay: 0
  clip: {global_norm: 1.0}
  schedule: {name: cosine, warmup_steps: 2, min_learning_rate: 1e-5}

parallel: {data: 2}

strategy:
  sharding: {stage: 2}
