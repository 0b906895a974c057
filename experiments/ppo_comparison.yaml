title: "PPO paper, Figure 3: PPO against other algorithms"
description: >-
  "TRPO" follows OpenAI Baselines at the paper's date, which did not train the policy's standard
  deviation, and "TRPO, corrected" follows its later code. The paper gives no settings for the other
  four baselines, which were tuned on a seed that is not shown here.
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
show: [curves, paper_curves, final_returns, aggregates, improvement, profiles]
settings:
  gamma: 0.99
  initialisation: unit-norm
  # The first points of the paper's curves show that every method sampled unclipped actions with σ = 1.
  initial_log_std: 0
  stochastic_policy: true
  rescale_actions: false
  clip_actions: false
methods:
  - label: PPO
    algorithm: ppo
    settings:  # The row of Table 1 with ε = 0.2.
      <<: &authors_code
        min_observation_std: 0.1
        scale_rewards: false
        bootstrap_time_limits: false
        anneal: false
      horizon: 2048
      learning_rate: 3e-4
      epochs: 10
      gae_lambda: 0.95
      epsilon: 0.2
  - label: TRPO
    algorithm: trpo
    settings:  # trpo_mpi in OpenAI Baselines, at commit da99706 of 2017-07-20.
      <<: &trpo_mpi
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
      learn_log_std: false
      standardise_advantages: false
      apply_statistics_first: true
  - {label: "TRPO, corrected", algorithm: trpo, settings: *trpo_mpi}  # Since commit ebb8aff of 2018.
  - {label: A2C, algorithm: a2c, settings: {learning_rate: 0.002}}
  - {label: A2C with a trust region, algorithm: a2c-trust-region, settings: {learning_rate: 0.007}}
  - {label: "Vanilla PG, adaptive", algorithm: vpg-adaptive, settings: {target_kl: 0.006}}
  - {label: CEM, algorithm: cem, settings: {search_std: 0.1, extra_std: 0.03}}

claims:
  # "Almost all" is 5 of 7, which the paper's own curves reach against each baseline.
  - &wins {says: PPO beats TRPO on almost all tasks, source: "PPO, Figure 3", paper: 6 of 7, of: PPO, above: TRPO, on_tasks: 5}
  - {says: PPO beats the corrected TRPO on almost all tasks, source: "PPO, Figure 3", of: PPO, above: "TRPO, corrected", on_tasks: 5}
  - {<<: *wins, says: PPO beats A2C on almost all tasks, above: A2C}
  - {<<: *wins, says: PPO beats A2C with a trust region on almost all tasks, above: A2C with a trust region}
  - {<<: *wins, says: PPO beats vanilla PG on almost all tasks, paper: 5 of 7, above: "Vanilla PG, adaptive"}
  - {<<: *wins, says: PPO beats CEM on almost all tasks, paper: 7 of 7, above: CEM}
  - says: Over all tasks, PPO beats each of the paper's baselines
    source: PPO, Figure 3
    of: PPO
    above: [TRPO, A2C, A2C with a trust region, "Vanilla PG, adaptive", CEM]
  - says: Over all tasks, PPO beats the corrected TRPO
    source: PPO, Figure 3
    of: PPO
    above: "TRPO, corrected"
  - says: TRPO hardly learns on HalfCheetah, InvertedDoublePendulum and Reacher
    source: PPO, Figure 3
    paper: about 0.07  # Returns of −10, 200 and −116, between the random policy and the paper's best curve.
    of: TRPO
    tasks: [HalfCheetah-v5, InvertedDoublePendulum-v5, Reacher-v5]
    below: 0.25
