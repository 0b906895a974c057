title: "Lecture: from REINFORCE to PPO on a harder task"
description: >-
  The lecture's five algorithms, with the library's defaults. All of them solve CartPole, so this
  repeats the comparison on Acrobot. That task was chosen from the results of classic_control, whose
  seeds are therefore not used here.
tasks: Acrobot-v1
seeds: 10-19
max_seeds: 80
steps: 300_000
final_episodes: 100
normalised_scores: true
show: [curves, final_returns]
methods: [reinforce, reinforce-baseline, all-actions, trpo, ppo]

claims:
  - says: REINFORCE needs more samples, on Acrobot
    source: Lecture
    of: reinforce
    measure: mean normalised score
    below: [reinforce-baseline, trpo, ppo]
  - says: TRPO and PPO need fewer samples than REINFORCE with a baseline
    source: Lecture
    of: reinforce-baseline
    measure: mean normalised score
    below: [trpo, ppo]
  - says: REINFORCE can collapse on Acrobot; on average a run gives back 0.3 of the scale
    source: Lecture
    of: reinforce
    measure: largest fall
    above: 0.3
