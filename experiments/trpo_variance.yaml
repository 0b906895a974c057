title: "TRPO paper: the variance of vine and of single path"
description: >-
  After five updates, 20 more batches each give a gradient from 200 Q samples: vine's 50 states × 4
  rollouts, or the returns at 200 steps of the same trajectories. The paper's single path does not
  centre its returns; the middle column shows how much of the gap that explains.
tasks: [Hopper-v5, Swimmer-v5]
seeds: 0-4
updates: 5
final_episodes: 100
show: vine_variance
repeats: 20
methods:
  - algorithm: trpo-vine
    settings: {hidden: [50], horizon: 2000, branch_states: 50, branch_actions: 4, branch_length: 100}

claims:
  - says: For as many Q samples, vine has much lower variance
    source: TRPO, section 5.2
    of: vine
    measure: log10 variance
    below: single path
    by: 0.3  # A factor of 2.
