title: "TRPO paper, Figure 4: Swimmer"
description: >-
  The paper's swimmer, with 30 hidden units and 400 episodes per update.
  The settings are inferred from a copy of what is very likely its authors' code.
  max_seeds was set after the first 5 seeds were seen.
tasks: pgbench/TrpoSwimmer-v0
seeds: 0-4
max_seeds: 10
updates: 50
final_updates: 5
normalised_scores: true
show: [paper_curves, final_returns, diagnostics]
settings:
  hidden: [30]
  activation: softplus
  episodes_per_update: 400
  population: 400
  freeze_observation_statistics: true
  clip_actions: false  # The simulator clips the torques, but their cost is that of the samples.
  fisher_stride: 1
  initial_log_std: -0.6931  # σ is half of the actions' half-range.
  gamma: 0.99
  baseline: time
  max_kl: 0.01
  cg_damping: 0.01
  line_search_shrink: 0.5
  kl_tolerance: 2
  stochastic_policy: true
# tuning/tune_swimmer.yaml chose natural gradient's learning_rate.
methods:
  - {label: Single path, algorithm: trpo-single-path}
  - label: Vine
    algorithm: trpo-vine
    settings: {episodes_per_update: 32, branch_states: 1000, branch_length: 100}
  - {label: Natural gradient, algorithm: natural-gradient, settings: {learning_rate: 3.33}}
  - {label: Empirical FIM, algorithm: trpo-empirical-fim}
  - label: CEM  # The first population's variance is 0.1 + extra_std².
    algorithm: cem
    settings: {elite_fraction: 0.1, search_std: 0.3317, extra_std: 0.1, extra_decay_fraction: 0.4}
  - {label: CMA, algorithm: cma, settings: {search_std: 0.1}}
  - {label: RWR, algorithm: rwr, settings: {best_episode_fraction: 0.1, lbfgs_evaluations: 100}}

claims:
  - says: Both TRPO variants learn to swim
    source: TRPO, Figure 4
    paper: 0.147 and 0.146  # The last values of its curves.
    of: [Single path, Vine]
    measure: forward speed
    above: 0.1
  - says: Both TRPO variants find better swimmers than CEM, CMA and RWR
    source: TRPO, Figure 4
    of: [Single path, Vine]
    above: [CEM, CMA, RWR]
  - says: Natural gradient finds no clearly better swimmer
    source: TRPO, Figure 4
    of: [Single path, Vine]
    above: Natural gradient
    by: -0.15
  - says: Natural gradient does well on Swimmer
    source: TRPO, Figure 4
    of: Natural gradient
    similar: Single path
  - says: The empirical and analytic Fisher matrices improve at similar rates
    source: TRPO, section 6
    of: Empirical FIM
    measure: mean normalised score
    similar: Single path
