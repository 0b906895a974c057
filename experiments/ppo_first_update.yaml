title: "PPO paper, Figures 1 and 2: the clipped objective"
description: >-
  One term of the objective, and then the whole objective along the line from the initial policy
  through the result of the first update.
tasks: Hopper-v5
seeds: 0-4
updates: 1
final_episodes: 100
show: [clipped_term, first_update]
repeats: 50
settings:
  # PPO is the row of ppo_objectives_annealed.yaml with ε = 0.2.
  horizon: 2048
  learning_rate: 3e-4
  epochs: 10
  minibatch: 64
  gamma: 0.99
  gae_lambda: 0.95
  hidden: [64, 64]
  epsilon: 0.2
  anneal: true
  initialisation: unit-norm
  initial_log_std: 0
  min_observation_std: 0.1
  scale_rewards: false
  bootstrap_time_limits: false
  rescale_actions: false
  clip_actions: false
methods: ppo

claims:
  - says: The clipped objective is a lower bound on E[r·A] (an identity, so this checks the code)
    source: PPO, Figure 2
    of: ppo
    measure: excess over E[rA]
    below: 1e-6
  - says: The clipped objective peaks at the update
    source: PPO, Figure 2
    paper: 1
    of: ppo
    measure: peak position
    similar: 1
    within: 0.25
  - says: The update has a KL of about 0.02
    source: PPO, Figure 2
    paper: 0.02
    of: ppo
    measure: KL at the update
    similar: 0.02
    within: 0.01
