title: An auxiliary loss for a smooth policy
baselines: {experiment: classic_control, methods: [ppo]}
tasks: [Pendulum-v1]
steps: 300_000
methods:
  - {label: smooth, algorithm: ppo, settings: {loss: "smoothness:compute_smooth_loss"}}
