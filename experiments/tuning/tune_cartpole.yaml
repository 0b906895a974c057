title: The step sizes that the TRPO paper's authors tried, for trpo_cartpole
description: The value with the highest mean return over the whole run is chosen.
tasks: pgbench/TrpoCartPole-v0
seeds: 100
updates: 50
final_updates: 50
show: [curves, final_returns]
settings:
  hidden: []
  episodes_per_update: 256
  normalise_observations: false  # The task divides them by constants.
  fisher_stride: 1
  initial_log_std: -0.6931  # σ is half of the actions' half-range.
  gamma: 0.99
  baseline: time
  max_kl: 0.01
  cg_damping: 0.01
  line_search_shrink: 0.5
  kl_tolerance: 2
methods:
  - label: Natural gradient  # The learning rate is 1/λ.
    algorithm: natural-gradient
    settings: {learning_rate: [0.333, 1, 3.33, 10, 33.3, 100]}
  - {label: Max KL, algorithm: trpo-max-kl, settings: {max_kl: [0.01, 0.03, 0.1]}}
