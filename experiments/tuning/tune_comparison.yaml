title: Four trials per method, for ppo_comparison
tasks: [HalfCheetah-v5, Hopper-v5]
seeds: 100
steps: 300_000
final_episodes: 100
normalised_scores: true
show: final_returns
settings: {rescale_actions: false, clip_actions: false, stochastic_policy: true}
methods:
  - {label: "A2C, learning_rate 0.0002", algorithm: a2c, settings: {learning_rate: 0.0002}}
  - {label: "A2C, learning_rate 0.0007", algorithm: a2c, settings: {learning_rate: 0.0007}}
  - {label: "A2C, learning_rate 0.002", algorithm: a2c, settings: {learning_rate: 0.002}}
  - {label: "A2C, learning_rate 0.007", algorithm: a2c, settings: {learning_rate: 0.007}}
  - {label: "A2C with a trust region, learning_rate 0.0002", algorithm: a2c-trust-region, settings: {learning_rate: 0.0002}}
  - {label: "A2C with a trust region, learning_rate 0.0007", algorithm: a2c-trust-region, settings: {learning_rate: 0.0007}}
  - {label: "A2C with a trust region, learning_rate 0.002", algorithm: a2c-trust-region, settings: {learning_rate: 0.002}}
  - {label: "A2C with a trust region, learning_rate 0.007", algorithm: a2c-trust-region, settings: {learning_rate: 0.007}}
  - {label: "Vanilla PG, target_kl 0.002", algorithm: vpg-adaptive, settings: {target_kl: 0.002}}
  - {label: "Vanilla PG, target_kl 0.006", algorithm: vpg-adaptive, settings: {target_kl: 0.006}}
  - {label: "Vanilla PG, target_kl 0.018", algorithm: vpg-adaptive, settings: {target_kl: 0.018}}
  - {label: "Vanilla PG, target_kl 0.054", algorithm: vpg-adaptive, settings: {target_kl: 0.054}}
  - {label: "CEM, search_std 0.01", algorithm: cem, settings: {search_std: 0.01, extra_std: 0.003}}
  - {label: "CEM, search_std 0.03", algorithm: cem, settings: {search_std: 0.03, extra_std: 0.01}}
  - {label: "CEM, search_std 0.1", algorithm: cem, settings: {search_std: 0.1, extra_std: 0.03}}
  - {label: "CEM, search_std 0.3", algorithm: cem, settings: {search_std: 0.3, extra_std: 0.1}}
