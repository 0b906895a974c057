title: PPO against A2C, each with 20 trials
tasks: [CartPole-v1]
steps: 50_000
trials: 20
seeds: 0-9
returns: evaluation
methods:
  - algorithm: ppo
    label: ppo
    settings: {evaluation_interval: 5000}
    ranges:
      learning_rate: {low: 1e-4, high: 1e-2, log: true}
      epochs: {low: 1, high: 10}
      horizon: [128, 512, 2048]
  - algorithm: a2c
    label: a2c
    settings: {evaluation_interval: 5000}
    ranges:
      learning_rate: {low: 1e-4, high: 1e-2, log: true}
      gae_lambda: {low: 0.8, high: 1}
      horizon: [5, 16, 64]
show: [curves, final_returns]
