title: PPO's step size and clipping range on a slider
tasks:
  - slider:Slider(friction=0.02, max_episode_steps=50) | slider:Noisy(std=0.05)
seeds: 0-4
steps: 50_000
methods:
  - algorithm: ppo
    settings:
      learning_rate: [3e-5, 3e-4, 3e-3]
      epsilon: [0.05, 0.2]
