title: "TRPO paper, Figure 4: cart-pole"
description: >-
  The paper's cart-pole, with a linear policy and 256 episodes per update.
  The settings are inferred from a copy of what is very likely its authors' code.
  max_seeds was set after the first 5 seeds were seen.
tasks: pgbench/TrpoCartPole-v0
seeds: 0-4
max_seeds: 80
updates: 50
final_updates: 5
normalised_scores: true
show: [paper_curves, final_returns, diagnostics]
settings:
  hidden: []
  episodes_per_update: 256
  population: 256
  normalise_observations: false  # The task divides them by constants.
  fisher_stride: 1
  initial_log_std: -0.6931  # σ is half of the actions' half-range.
  gamma: 0.99
  baseline: time
  max_kl: 0.01
  cg_damping: 0.01
  line_search_shrink: 0.5
  kl_tolerance: 2
  stochastic_policy: true
# tuning/tune_cartpole.yaml chose natural gradient's learning_rate and max KL's max_kl.
methods:
  - {label: Single path, algorithm: trpo-single-path}
  - label: Vine
    algorithm: trpo-vine
    settings: {episodes_per_update: 32, branch_states: 200, branch_length: 100}
  - {label: No line search, algorithm: trpo-single-path, settings: {line_search_steps: 0}}
  - {label: Natural gradient, algorithm: natural-gradient, settings: {learning_rate: 3.33}}
  - {label: Max KL, algorithm: trpo-max-kl, settings: {max_kl: 0.1}}
  - {label: Empirical FIM, algorithm: trpo-empirical-fim}
  - label: CEM  # The first population's variance is 0.1 + extra_std².
    algorithm: cem
    settings: {elite_fraction: 0.1, search_std: 0.3317, extra_std: 0.1, extra_decay_fraction: 0.4}
  - {label: CMA, algorithm: cma, settings: {search_std: 0.1}}
  - {label: RWR, algorithm: rwr, settings: {best_episode_fraction: 0.1, lbfgs_evaluations: 100}}

claims:
  - says: Both TRPO variants solve cart-pole, with over 9.5 of the 10 possible per step
    source: TRPO, Figure 4
    paper: 9984 and 9935  # The last values of its curves, times 1000 steps.
    of: [Single path, Vine]
    measure: return
    above: 9500
  - says: No other method finds a clearly better solution on cart-pole
    source: TRPO, Figure 4
    of: [Single path, Vine]
    above: [Natural gradient, CEM, CMA, RWR]
    by: -0.15
  - says: Natural gradient does well on cart-pole
    source: TRPO, Figure 4
    of: Natural gradient
    similar: Single path
  - says: Max KL learns more slowly than mean KL
    source: TRPO, Figure 4
    of: Max KL
    measure: mean normalised score
    below: Single path
  - says: Max KL is only a little slower
    source: TRPO, Figure 4
    of: Max KL
    measure: mean normalised score
    similar: Single path
  - says: The empirical and analytic Fisher matrices improve at similar rates
    source: TRPO, section 6
    of: Empirical FIM
    measure: mean normalised score
    similar: Single path
  - says: Without the line search, large steps wreck performance, so that on average a run falls further
    source: TRPO, appendix C
    of: No line search
    measure: largest fall
    above: Single path
