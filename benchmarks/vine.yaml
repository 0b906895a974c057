# This continues seed 0 of vine on Walker, so train trpo_locomotion into results/ first.
title: Do longer rollouts stop vine's falls on the Walker stand-in?
description: >-
  Both methods start from vine's final policy, and simulate at most a million branch steps per update.
  The prediction, made before these runs: over the last 5 updates, the longer rollouts score at least
  0.3 more per step of the time limit than the paper's rollouts do.
tasks: pgbench/TrpoWalker-v0
seeds: 100
updates: 25
final_updates: 5
settings:
  initial_policy: results/runs/pgbench_TrpoWalker-v0/trpo-vine/seed0-6cebf5448b65b21c
  hidden: [50, 50]
  activation: softplus
  episodes_per_update: 32
  freeze_observation_statistics: true
  clip_frozen_observations: true
  fisher_stride: 1
  gamma: 0.99
  max_kl: 0.01
  cg_damping: 0.01
  line_search_shrink: 0.5
  kl_tolerance: 2
methods:
  - {label: 100 steps, algorithm: trpo-vine, settings: {branch_states: 2500, branch_length: 100}}
  - {label: 300 steps, algorithm: trpo-vine, settings: {branch_states: 833, branch_length: 300}}
