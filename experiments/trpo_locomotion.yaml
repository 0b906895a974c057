title: "TRPO paper, Figure 4: stand-ins for Hopper and Walker"
description: >-
  The paper's models are lost, so these are Gymnasium's bodies under the paper's rules: compare
  orderings and gaits with the paper's, not values. Two layers of 50 units, and 512 episodes per update.
  The settings are inferred from a copy of what is very likely its authors' code.
tasks: [pgbench/TrpoHopper-v0, pgbench/TrpoWalker-v0]
seeds: 0-2
updates: 200
final_updates: 5
normalised_scores: true
show: [paper_curves, final_returns, diagnostics]
settings:
  hidden: [50, 50]
  activation: softplus
  episodes_per_update: 512
  population: 512
  freeze_observation_statistics: true
  clip_frozen_observations: true
  fisher_stride: 10
  initial_log_std: -0.6931  # σ is half of the actions' half-range.
  gamma: 0.99
  baseline: time
  max_kl: 0.01
  cg_damping: 0.01
  line_search_shrink: 0.5
  kl_tolerance: 2
  stochastic_policy: true
# tuning/tune_locomotion.yaml chose natural gradient's learning_rate.
methods:
  - {label: Single path, algorithm: trpo-single-path}
  - label: Vine
    algorithm: trpo-vine
    settings: {episodes_per_update: 32, branch_states: 2500, branch_length: 100, fisher_stride: 1}
  - {label: No line search, algorithm: trpo-single-path, settings: {line_search_steps: 0}}
  - {label: Natural gradient, algorithm: natural-gradient, settings: {learning_rate: 3.33}}
  - label: CEM  # The first population's variance is 0.01 + extra_std².
    algorithm: cem
    settings: {elite_fraction: 0.1, search_std: 0.1005, extra_std: 0.01, extra_decay_fraction: 0.25}
  - {label: RWR, algorithm: rwr, settings: {best_episode_fraction: 0.1, lbfgs_evaluations: 100}}

claims:
  - says: Both TRPO variants learn a forward gait on both stand-ins
    source: TRPO, Figure 4
    of: [Single path, Vine]
    measure: forward speed
    on_tasks: 2
    above: 0.5
  - says: Both TRPO variants find the best solutions
    source: TRPO, Figure 4
    of: [Single path, Vine]
    above: [Natural gradient, CEM, RWR]
  - says: Natural gradient learns no forward gait on either
    source: TRPO, Figure 4
    of: Natural gradient
    measure: forward speed
    on_tasks: 2
    below: 0.5
  - says: CEM does badly on the larger tasks
    source: TRPO, Figure 4
    of: CEM
    below: [Single path, Vine]
  - says: Without the line search, large steps wreck performance, so that on average a run falls further
    source: TRPO, appendix C
    of: No line search
    measure: largest fall
    above: Single path
