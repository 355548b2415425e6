# A tiny GPT that learns the plugin's source, with its state sharded over two ranks.
# docs/passes.md shows how to build the plugin. Then, from this folder:
#   dtc train job.yaml --out run --plugin build/ema.so --pass 'step:ema{decay=0.9}'
#   dtc export run --state ema --to averaged
model:
  config:
    model_type: gpt2
    n_layer: 2
    n_head: 2
    n_embd: 32
    n_positions: 32
    vocab_size: 256
    bos_token_id: null
    eos_token_id: null
data: {text: Ema.cc, sequence_length: 32}
train: {steps: 100, batch_size: 8}
optimizer: {name: adamw, learning_rate: 0.01}
parallel: {data: 2}
strategy: {sharding: {stage: 3}}
