title: Figure 3's A2C on HalfCheetah, with Stable-Baselines3's initial weights
tasks: HalfCheetah-v5
seeds: 100-104
steps: 1_000_000
final_episodes: 100
show: [curves, final_returns]
methods:
  - {label: Orthogonal, algorithm: a2c, settings: {learning_rate: 0.002, initialisation: orthogonal}}
