title: "TRPO on Gymnasium, as the paper's text describes it: Hopper and Walker2d at the paper's scale"
description: 50 hidden units, and 200 updates of about a million steps. That is 12 billion steps in all.
tasks: [Hopper-v5, Walker2d-v5]
seeds: 0-4
updates: 200
optional: true
final_updates: 5  # Vine has far fewer episodes per update than the others.
normalised_scores: true
show: [curves, final_returns, diagnostics]
settings: {hidden: [50], horizon: 1_000_000, gamma: 0.99, max_kl: 0.01, initial_log_std: 0, minibatch: 256}
# The tuned settings are those of trpo_gymnasium_locomotion.yaml.
methods:
  - {label: Single path, algorithm: trpo-single-path, settings: {cg_damping: 0.1}}
  - {label: Vine, algorithm: trpo-vine, settings: {cg_damping: 0.1, horizon: 16_000, branch_states: 2500, branch_length: 100}}
  - {label: No line search, algorithm: trpo-single-path, settings: {cg_damping: 0.1, line_search_steps: 0}}
  - {label: Natural gradient, algorithm: natural-gradient, settings: {learning_rate: 0.03}}
  - {label: CEM, algorithm: cem, settings: {search_std: 0.1, extra_std: 0.03, horizon: 1000, population: 1000}}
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
