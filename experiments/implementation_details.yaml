title: Implementation details
description: >-
  The PPO paper's settings, with one detail changed at a time, and then with the three details of
  Engstrom et al. together. Without annealing, all three are off.
  max_seeds was set after the first 5 seeds were seen.
tasks: [HalfCheetah-v5, Hopper-v5, Walker2d-v5]
seeds: 0-4
max_seeds: 10
steps: 1_000_000
final_episodes: 100
normalised_scores: true
show: [sensitivity, effects, curves, final_returns]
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
methods:
  - {label: the paper's PPO, algorithm: ppo}
  - {label: reward scaling, algorithm: ppo, settings: {scale_rewards: true}}
  - {label: orthogonal initialisation, algorithm: ppo, settings: {initialisation: orthogonal}}
  - {label: no annealing, algorithm: ppo, settings: {anneal: false}}
  - {label: bootstrap at time limits, algorithm: ppo, settings: {bootstrap_time_limits: true}}
  - {label: "scaling, orthogonal and annealing", algorithm: ppo, settings: {scale_rewards: true, initialisation: orthogonal}}
  - label: TRPO
    algorithm: trpo
    settings:  # The settings of trpo_mpi in OpenAI Baselines.
      horizon: 1024
      hidden: [32, 32]
      gae_lambda: 0.98
      max_kl: 0.01
      cg_damping: 0.1
      fisher_stride: 5
      line_search_shrink: 0.5
      kl_tolerance: 1.5
      epochs: 5
      learning_rate: 1e-3
      anneal: false

# Together, these claims state that the details matter more than the choice of algorithm.
claims:
  - says: The details raise PPO's score by more than 0.15
    source: Engstrom et al. 2020
    of: "scaling, orthogonal and annealing"
    above: no annealing
    by: 0.15
  - says: Without them, the choice between PPO and TRPO changes it by less
    source: Engstrom et al. 2020
    of: no annealing
    similar: TRPO
