title: Table 1's PPO on Swimmer, on other seeds
description: With the settings of the row for ε = 0.2, with two of them replaced by Stable-Baselines3's, and with almost no discount.
tasks: Swimmer-v5
seeds: 100-104
steps: 1_000_000
final_episodes: 100
show: [curves, final_returns]
settings:
  initial_log_std: 0
  scale_rewards: false
  bootstrap_time_limits: false
  rescale_actions: false
  clip_actions: false
methods:
  - {label: Table 1, algorithm: ppo, settings: {min_observation_std: 0.1}}
  - {label: "Orthogonal, no floor", algorithm: ppo, settings: {initialisation: orthogonal}}
  - {label: "γ = 0.9999", algorithm: ppo, settings: {min_observation_std: 0.1, gamma: 0.9999}}
