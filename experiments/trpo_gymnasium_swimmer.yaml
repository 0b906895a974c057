title: "TRPO on Gymnasium, as the paper's text describes it: Swimmer"
description: 30 hidden units, and 50,000 steps per update, or 41,000 for vine.
tasks: Swimmer-v5
seeds: 0-4
updates: 50
optional: true
final_updates: 5  # Vine has far fewer episodes per update than the others.
normalised_scores: true
show: [curves, final_returns, diagnostics]
settings: {hidden: [30], horizon: 50_000, gamma: 0.99, max_kl: 0.01, initial_log_std: 0, minibatch: 256}
# The first setting of each method was chosen by tuning/tune_gymnasium_swimmer.yaml.
methods:
  - {label: Single path, algorithm: trpo-single-path, settings: {cg_damping: 0.001}}
  - {label: Vine, algorithm: trpo-vine, settings: {cg_damping: 0.001, horizon: 16_000, branch_states: 125, branch_length: 50}}
  - {label: No line search, algorithm: trpo-single-path, settings: {cg_damping: 0.001, line_search_steps: 0}}
  - {label: Natural gradient, algorithm: natural-gradient, settings: {learning_rate: 0.1, cg_damping: 0.001}}
  - {label: Empirical FIM, algorithm: trpo-empirical-fim, settings: {cg_damping: 0.001}}
  - {label: CEM, algorithm: cem, settings: {search_std: 0.1, extra_std: 0.03, horizon: 1000, population: 50}}
  - {label: CMA, algorithm: cma, settings: {search_std: 0.1, horizon: 1000, population: 50}}
  - {label: RWR, algorithm: rwr, settings: {learning_rate: 0.001}}

claims:
  # Gymnasium counts 0.36 m/s as solved, so the bar for a gait is lower than on land.
  - says: Both TRPO variants learn to swim
    source: TRPO, Figure 4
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
  - says: Without the line search, large steps wreck performance, so that on average a run falls further
    source: TRPO, appendix C
    of: No line search
    measure: largest fall
    above: Single path
