# What a page means by job.yaml when it shows none. It runs in a copy of the repository's root.
model:
  config: {model_type: gpt2, n_layer: 4, n_head: 4, n_embd: 16, vocab_size: 256}
data: {text: README.md, sequence_length: 8}
train: {steps: 2, batch_size: 16}
