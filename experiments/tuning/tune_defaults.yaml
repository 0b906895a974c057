title: Four trials per algorithm, for the library's defaults
tasks: [HalfCheetah-v5, Hopper-v5, Walker2d-v5, Reacher-v5]
seeds: 100
steps: 1_000_000
final_episodes: 100
normalised_scores: true
show: final_returns
settings: {initialisation: unit-norm, horizon: 2048}
methods:
  - {label: ppo 1, algorithm: ppo, settings: {initial_log_std: 0}}
  - {label: ppo 2, algorithm: ppo, settings: {initial_log_std: -0.5, initialisation: orthogonal}}
  - {label: ppo 3, algorithm: ppo, settings: {initial_log_std: -1}}
  - {label: ppo 4, algorithm: ppo, settings: {initial_log_std: -0.7, gae_lambda: 0.9, epsilon: 0.25}}
  - {label: trpo 1, algorithm: trpo, settings: {initial_log_std: 0, anneal: false}}
  - {label: trpo 2, algorithm: trpo, settings: {initial_log_std: -0.5, initialisation: orthogonal, horizon: 1024}}
  - {label: trpo 3, algorithm: trpo, settings: {initial_log_std: -1, anneal: false}}
  - {label: trpo 4, algorithm: trpo, settings: {initial_log_std: -0.7, anneal: false, horizon: 4096, max_kl: 0.02}}
  - {label: reinforce 1, algorithm: reinforce, settings: &one {initial_log_std: 0, horizon: 1024}}
  - {label: reinforce 2, algorithm: reinforce, settings: &two {initial_log_std: -0.5, learning_rate: 1e-3}}
  - {label: reinforce 3, algorithm: reinforce, settings: &three {initial_log_std: -1, learning_rate: 1e-3, horizon: 1024}}
  - {label: reinforce 4, algorithm: reinforce, settings: &four {initial_log_std: -0.7}}
  - {label: reinforce-baseline 1, algorithm: reinforce-baseline, settings: *one}
  - {label: reinforce-baseline 2, algorithm: reinforce-baseline, settings: *two}
  - {label: reinforce-baseline 3, algorithm: reinforce-baseline, settings: *three}
  - {label: reinforce-baseline 4, algorithm: reinforce-baseline, settings: *four}
