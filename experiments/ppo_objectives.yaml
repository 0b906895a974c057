title: "PPO paper, Table 1: surrogate objectives"
description: >-
  The 11 objectives of Schulman et al. 2017, section 6.1, at the paper's settings. The paper used
  the v1 tasks and 3 seeds.
tasks:
  - HalfCheetah-v5
  - Hopper-v5
  - InvertedDoublePendulum-v5
  - InvertedPendulum-v5
  - Reacher-v5
  - Swimmer-v5
  - Walker2d-v5
seeds: 0-4
max_seeds: 10
steps: 1_000_000
final_episodes: 100
normalised_scores: true
scale_seed_count: 3  # As in the paper, 1 is the best of 33 runs.
show: [paper_scores, family_curves, curves, final_returns, aggregates, diagnostics]

settings:
  # The paper's Table 3 and section 6.1.
  horizon: 2048
  learning_rate: 3e-4
  epochs: 10
  minibatch: 64
  gamma: 0.99
  gae_lambda: 0.95
  hidden: [64, 64]
  shared_network: false
  entropy_coefficient: 0
  # Where the paper is silent, these follow ppo1 in OpenAI Baselines at the paper's date.
  actors: 1
  anneal: false
  adam_epsilon: 1e-5
  initialisation: unit-norm
  initial_log_std: 0
  value_coefficient: 1
  normalise_observations: true
  min_observation_std: 0.1
  standardise_advantages: true
  scale_rewards: false
  bootstrap_time_limits: false
  rescale_actions: false
  clip_actions: false

methods:
  - {label: No clipping or penalty, algorithm: ppo-noclip, paper: -0.39}
  - {label: "Clipping, ε = 0.1", algorithm: ppo, settings: {epsilon: 0.1}, paper: 0.76}
  - {label: "Clipping, ε = 0.2", algorithm: ppo, settings: {epsilon: 0.2}, paper: 0.82}
  - {label: "Clipping, ε = 0.3", algorithm: ppo, settings: {epsilon: 0.3}, paper: 0.70}
  - {label: "Adaptive KL, target 0.003", algorithm: ppo-adaptive-kl, settings: {beta: 1, target_kl: 0.003}, paper: 0.68}
  - {label: "Adaptive KL, target 0.01", algorithm: ppo-adaptive-kl, settings: {beta: 1, target_kl: 0.01}, paper: 0.74}
  - {label: "Adaptive KL, target 0.03", algorithm: ppo-adaptive-kl, settings: {beta: 1, target_kl: 0.03}, paper: 0.71}
  - {label: "Fixed KL, β = 0.3", algorithm: ppo-kl, settings: {beta: 0.3}, paper: 0.62}
  - {label: "Fixed KL, β = 1", algorithm: ppo-kl, settings: {beta: 1}, paper: 0.71}
  - {label: "Fixed KL, β = 3", algorithm: ppo-kl, settings: {beta: 3}, paper: 0.72}
  - {label: "Fixed KL, β = 10", algorithm: ppo-kl, settings: {beta: 10}, paper: 0.69}

claims:
  - says: Clipping beats no clipping
    source: PPO, Table 1
    paper: 0.82 against −0.39
    of: "Clipping, ε = 0.2"
    above: No clipping or penalty
    effect_size: 1.21
  - says: Without clipping, the score is below the random policy's
    source: PPO, Table 1
    paper: −0.39
    of: No clipping or penalty
    below: 0
    effect_size: 0.39
  - says: Without clipping, HalfCheetah ends worse than the random policy
    source: PPO, section 6.1
    of: No clipping or penalty
    tasks: HalfCheetah-v5
    below: 0
  - says: Clipping at ε = 0.2 has the paper's score
    source: PPO, Table 1
    paper: 0.82
    of: "Clipping, ε = 0.2"
    similar: 0.82
  - says: ε = 0.2 is the best clipping range
    source: PPO, Table 1
    paper: 0.82 against 0.76 and 0.70
    of: "Clipping, ε = 0.2"
    above: ["Clipping, ε = 0.1", "Clipping, ε = 0.3"]
    effect_size: 0.06
  - says: Clipping beats every adaptive KL penalty
    source: PPO, Table 1
    paper: 0.82 against at most 0.74
    of: "Clipping, ε = 0.2"
    above: ["Adaptive KL, target 0.003", "Adaptive KL, target 0.01", "Adaptive KL, target 0.03"]
    effect_size: 0.08
  - says: Clipping beats every fixed KL penalty
    source: PPO, Table 1
    paper: 0.82 against at most 0.72
    of: "Clipping, ε = 0.2"
    above: ["Fixed KL, β = 0.3", "Fixed KL, β = 1", "Fixed KL, β = 3", "Fixed KL, β = 10"]
    effect_size: 0.1
