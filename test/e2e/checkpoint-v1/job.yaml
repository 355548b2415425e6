# step-2 was written by this job on two tensor ranks. Every later dtc must resume from it, so never
# write it anew.
model: {mlp: {sizes: [3, 5, 2]}}
data: {tensors: rows.safetensors}
train: {steps: 4, batch_size: 4}
optimizer: {name: adamw, learning_rate: 0.01, epsilon: 0.001}
