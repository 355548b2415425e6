# A byte-level GPT of 0.8M parameters that learns this repository's own text.
# For a file of your own: ./dev train --set data.text=FILE
model:
  config:
    model_type: gpt2
    n_layer: 4
    n_head: 4
    n_embd: 128
    n_positions: 64
    vocab_size: 256
    bos_token_id: null
    eos_token_id: null
    attn_pdrop: 0
    embd_pdrop: 0
    resid_pdrop: 0

data:
  text:
    - ../../docs/*.md
    - ../../dialects/**/*.td
    - ../../dialects/**/*.cc
    - ../../runtime/**/*.cc
    - ../../compiler/**/*.cc
  sequence_length: 64
  eval_fraction: 0.05

train:
  steps: 1500
  batch_size: 12
  eval_every: 250

optimizer:
  name: adamw
  learning_rate: 2e-3
  beta2: 0.99
  weight_decay: 0.1
  exclude_from_weight_decay: [bias, ln_]
  clip: {global_norm: 1.0}
  schedule: {name: cosine, warmup_steps: 100, min_learning_rate: 2e-4}
