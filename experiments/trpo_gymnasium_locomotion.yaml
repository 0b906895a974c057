title: "TRPO on Gymnasium, as the paper's text describes it: Hopper and Walker2d"
description: >-
  50 hidden units. This has 100 updates of about 50,000 steps and 3 seeds, where the paper has 200 of
  a million and 5 seeds; trpo_locomotion_full has the paper's scale.
tasks: [Hopper-v5, Walker2d-v5]
seeds: 0-2
updates: 100
reduced_scale: true
optional: true
final_updates: 5  # Vine has far fewer episodes per update than the others.
normalised_scores: true
show: [curves, final_returns, diagnostics]
settings: {hidden: [50], horizon: 50_000, gamma: 0.99, max_kl: 0.01, initial_log_std: 0, minibatch: 256}
# The first setting of each method was chosen by tuning/tune_gymnasium_locomotion.yaml or tune_gymnasium_natural_gradient.yaml.
methods:
  - {label: Single path, algorithm: trpo-single-path, settings: {cg_damping: 0.1}}
  - {label: Vine, algorithm: trpo-vine, settings: {cg_damping: 0.1, horizon: 4000, branch_states: 115, branch_length: 100}}
  - {label: No line search, algorithm: trpo-single-path, settings: {cg_damping: 0.1, line_search_steps: 0}}
  - {label: Natural gradient, algorithm: natural-gradient, settings: {learning_rate: 0.03}}
  - {label: CEM, algorithm: cem, settings: {search_std: 0.1, extra_std: 0.03, horizon: 1000, population: 50}}
  - {label: RWR, algorithm: rwr, settings: {learning_rate: 0.0003}}

claims:
  - says: Both TRPO variants learn a forward gait on Hopper and Walker2d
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
