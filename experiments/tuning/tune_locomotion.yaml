title: The step sizes that the TRPO paper's authors tried, for trpo_locomotion
description: The value with the highest mean return over the whole run is chosen.
tasks: [pgbench/TrpoHopper-v0, pgbench/TrpoWalker-v0]
seeds: 100
updates: 200
final_updates: 200
show: [curves, final_returns]
settings:
  hidden: [50, 50]
  activation: softplus
  episodes_per_update: 512
  freeze_observation_statistics: true
  clip_frozen_observations: true
  fisher_stride: 10
  initial_log_std: -0.6931  # σ is half of the actions' half-range.
  gamma: 0.99
  baseline: time
  cg_damping: 0.01
methods:
  - label: Natural gradient  # The learning rate is 1/λ.
    algorithm: natural-gradient
    settings: {learning_rate: [0.333, 1, 3.33, 10, 33.3, 100]}
