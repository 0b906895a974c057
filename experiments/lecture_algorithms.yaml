title: "Lecture: from REINFORCE to PPO"
description: >-
  The lecture's five algorithms, with the library's defaults. TRPO's batch is half of PPO's, so the
  cost per sample is the fairer comparison. max_seeds was set after the first 10 seeds were seen.
tasks: CartPole-v1
seeds: 0-9
max_seeds: 80
steps: 300_000
final_episodes: 100
normalised_scores: true
show: [curves, final_returns, costs, diagnostics]
methods: [reinforce, reinforce-baseline, all-actions, trpo, ppo]

claims:
  - says: REINFORCE needs more samples
    source: Lecture
    of: reinforce
    measure: mean normalised score
    below: [reinforce-baseline, trpo, ppo]
  - says: REINFORCE can collapse; on average a run gives back 0.3 of the scale
    source: Lecture
    of: reinforce
    measure: largest fall
    above: 0.3
  - says: TRPO costs more per update than PPO
    source: Lecture
    of: trpo
    measure: ms per update
    above: ppo
  - says: TRPO costs more per sample than PPO
    source: Lecture
    of: trpo
    measure: update µs per step
    above: ppo
