# One small net on two ranks, to try each strategy on. From the repository's root:
#   ./dev exec python examples/strategy/make_data.py
#   build/bin/dtc train examples/strategy/job.yaml
#
# Add any of these lines to that command, or several:
#   --set 'strategy.amp={init_loss_scaling: 32768, decr_every_n_nan_or_inf: 2, incr_every_n_steps: 1000, incr_ratio: 2, decr_ratio: 0.5, custom_white_list: [softmax], custom_black_list: [tanh]}'
#   --set 'strategy.amp={use_pure_fp16: true, use_fp16_guard: false, decr_ratio: 0.5, custom_white_list: [softmax], custom_black_list: [tanh]}'
#   --set 'strategy.dgc={rampup_begin_step: 128, rampup_step: 100, sparsity: [0.996, 0.999]}'
#   --set 'strategy.recompute={checkpoints: [fc_0.tmp_2, fc_1.tmp_2]}'
#   --set 'strategy.recompute={checkpoints: [fc_0.tmp_2, fc_1.tmp_2], enable_offload: true, checkpoint_shape: [256]}'
#   --set 'strategy.lars={lars_coeff: 0.001, lars_weight_decay: 0.0005, epsilon: 0, exclude_from_weight_decay: [batch_norm, .b]}'
#   --set 'strategy.lamb={lamb_weight_decay: 0.01}' --set optimizer.name=adam
#   --set 'strategy.localsgd={k_steps: 1, begin_step: 1}'
#   --set 'strategy.adaptive_localsgd={init_k_steps: 1, begin_step: 1}'
#   --set 'strategy.gradient_merge={k_steps: 2, avg: true}'
#   --set strategy.asp=true
#   --set 'strategy.sharding={sharding_degree: 2, sharding_segment_strategy: segment_broadcast_MB, segment_broadcast_MB: 0.2}'
#
# pipeline.yaml and boundary.yaml put the two ranks in a pipeline instead.
#
# To see what they do to a rank's program, replace `train` by `compile --print main --rank 1`.
model: {ir: model.mlir}
data: {tensors: rows.safetensors}
train: {steps: 200, batch_size: 32}
optimizer: {name: momentum, learning_rate: 0.01, momentum: 0.9}
parallel: {data: 2}
