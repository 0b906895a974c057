title: "TRPO on Gymnasium, as the paper's text describes it: cart-pole"
description: >-
  A linear policy, and about 5,000 steps per update. CEM and CMA finish the episodes of 25 candidates,
  which can take 12,500. max_seeds was set after the first 10 seeds were seen, and 30 of single path.
tasks: CartPole-v1
seeds: 0-9
max_seeds: 80
updates: 50
optional: true
final_updates: 5  # Vine has far fewer episodes per update than the others.
normalised_scores: true
show: [curves, final_returns, diagnostics]
settings: {hidden: [], horizon: 5000, gamma: 0.99, max_kl: 0.01, initial_log_std: 0, minibatch: 256}
# The first setting of each method was chosen by tuning/tune_gymnasium_cartpole.yaml.
methods:
  - {label: Single path, algorithm: trpo-single-path, settings: {cg_damping: 0.001}}
  - {label: Vine, algorithm: trpo-vine, settings: {cg_damping: 0.001, horizon: 1000, branch_states: 40, branch_length: 50}}
  - {label: No line search, algorithm: trpo-single-path, settings: {cg_damping: 0.001, line_search_steps: 0}}
  - {label: Natural gradient, algorithm: natural-gradient, settings: {learning_rate: 0.03}}
  - {label: Max KL, algorithm: trpo-max-kl, settings: {cg_damping: 0.001}}
  - {label: Empirical FIM, algorithm: trpo-empirical-fim, settings: {cg_damping: 0.001}}
  - {label: CEM, algorithm: cem, settings: {search_std: 0.01, extra_std: 0.003, horizon: 200, population: 25}}
  - {label: CMA, algorithm: cma, settings: {search_std: 0.03, horizon: 200, population: 25}}
  - {label: RWR, algorithm: rwr, settings: {learning_rate: 0.01}}

claims:
  - says: Both TRPO variants solve cart-pole, by Gymnasium's threshold
    source: TRPO, Figure 4
    of: [Single path, Vine]
    measure: return
    above: 475
  - says: No rival finds a clearly better solution on cart-pole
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
