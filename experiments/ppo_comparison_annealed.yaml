title: "PPO paper, Figure 3 with later code: annealed PPO, and TRPO that learns σ"
description: >-
  PPO and TRPO have the settings of their authors' later code. The other four methods clip their
  actions, and were tuned on a seed that is not shown here.
tasks:
  - HalfCheetah-v5
  - Hopper-v5
  - InvertedDoublePendulum-v5
  - InvertedPendulum-v5
  - Reacher-v5
  - Swimmer-v5
  - Walker2d-v5
seeds: 0-4
steps: 1_000_000
optional: true
final_episodes: 100
normalised_scores: true
show: [curves, paper_curves, final_returns, aggregates, improvement, profiles]
settings: {gamma: 0.99, initialisation: unit-norm, initial_log_std: 0}
methods:
  - label: PPO
    algorithm: ppo
    settings:  # The row of ppo_objectives_annealed with ε = 0.2.
      <<: &authors_code
        min_observation_std: 0.1
        scale_rewards: false
        bootstrap_time_limits: false
        rescale_actions: false
        clip_actions: false
      horizon: 2048
      learning_rate: 3e-4
      epochs: 10
      gae_lambda: 0.95
      epsilon: 0.2
  - label: TRPO
    algorithm: trpo
    settings:  # The settings of trpo_mpi in OpenAI Baselines.
      <<: *authors_code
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
  - {label: A2C, algorithm: a2c, settings: {learning_rate: 0.002}}
  - {label: A2C with a trust region, algorithm: a2c-trust-region, settings: {learning_rate: 0.007}}
  - {label: "Vanilla PG, adaptive", algorithm: vpg-adaptive, settings: {target_kl: 0.006}}
  - {label: CEM, algorithm: cem, settings: {search_std: 0.03, extra_std: 0.01}}

claims:
  # "Almost all" is 5 of 7, which the paper's own curves reach against each rival.
  - &wins {says: PPO beats TRPO on almost all tasks, source: "PPO, Figure 3", paper: 6 of 7, of: PPO, above: TRPO, on_tasks: 5}
  - {<<: *wins, says: PPO beats A2C on almost all tasks, above: A2C}
  - {<<: *wins, says: PPO beats A2C with a trust region on almost all tasks, above: A2C with a trust region}
  - {<<: *wins, says: PPO beats vanilla PG on almost all tasks, paper: 5 of 7, above: "Vanilla PG, adaptive"}
  - {<<: *wins, says: PPO beats CEM on almost all tasks, paper: 7 of 7, above: CEM}
  - says: Over all tasks, PPO beats each rival
    source: PPO, Figure 3
    of: PPO
    above: [TRPO, A2C, A2C with a trust region, "Vanilla PG, adaptive", CEM]
  - says: TRPO hardly learns on HalfCheetah, InvertedDoublePendulum and Reacher
    source: PPO, Figure 3
    paper: returns of −10, 200 and −116
    of: TRPO
    tasks: [HalfCheetah-v5, InvertedDoublePendulum-v5, Reacher-v5]
    below: 0.25
