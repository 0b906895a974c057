title: "Lecture: the policy gradient theorem"
description: >-
  In the short corridor the gradient can be worked out exactly. Each estimator is applied to 4000
  single episodes per seed and policy. The baseline and the learned q are means over 100 earlier
  episodes, so each seed's learned q has a bias of its own, which widens its interval. The claims concern p = 0.3.
tasks: pgbench/ShortCorridor-v0
seeds: 0-9
episodes: 1  # The measurement uses fixed policies, so no training is needed.
final_episodes: 100
show: gradient_theorem
repeats: 4000
mirror_curves: true
methods: [{algorithm: reinforce-stepwise, settings: {hidden: []}}]

claims:
  - says: The theorem gives the gradient of the return
    source: Lecture
    of: finite differences
    measure: relative error
    similar: 0
    within: 1e-6
  - says: REINFORCE, with or without a baseline, and all-actions with the true q are unbiased
    source: Lecture
    of: [REINFORCE, with a baseline, "all-actions, exact q"]
    measure: relative error
    similar: 0
    within: 0.15
  - says: REINFORCE has high variance, and a baseline lowers it
    source: Lecture
    of: REINFORCE
    measure: log10 variance
    above: [with a baseline, "all-actions, exact q"]
