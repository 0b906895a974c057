title: "Lecture: PPO's sensitivity"
description: PPO with one setting changed at a time. max_seeds was set after the first 10 seeds were seen.
tasks: [CartPole-v1, Pendulum-v1]
seeds: 0-9
max_seeds: 80
steps: 100_000
final_episodes: 100
normalised_scores: true
show: [sensitivity, curves, final_returns, diagnostics]
settings: {epsilon: 0.2, epochs: 10, entropy_coefficient: 0, initial_log_std: 0}
methods:
  - {label: usual, algorithm: ppo}
  - {label: ε = 0.02, algorithm: ppo, settings: {epsilon: 0.02}}
  - {label: ε = 1, algorithm: ppo, settings: {epsilon: 1}}
  - {label: 2 epochs, algorithm: ppo, settings: {epochs: 2}}
  - {label: 40 epochs, algorithm: ppo, settings: {epochs: 40}}
  - {label: entropy 0.03, algorithm: ppo, settings: {entropy_coefficient: 0.03}}
  - {label: entropy 0.3, algorithm: ppo, settings: {entropy_coefficient: 0.3}}

claims:
  - says: PPO takes larger steps when ε or the number of epochs is large
    source: Lecture
    of: [ε = 1, 40 epochs]
    measure: largest KL
    above: usual
  - says: With a large ε, those steps can be bad
    source: Lecture
    of: ε = 1
    measure: largest fall
    above: usual
  - says: With many epochs, those steps can be bad
    source: Lecture
    of: 40 epochs
    measure: largest fall
    above: usual
  - says: PPO is sensitive to ε
    source: Lecture
    of: usual
    above: ε = 0.02
  - says: PPO is sensitive to the entropy bonus
    source: Lecture
    of: usual
    above: entropy 0.3
