title: "Lecture: a shared network, and N actors"
description: Every update has N × T = 2048 steps.
tasks: [CartPole-v1, Pendulum-v1]
seeds: 0-9
steps: 100_000
final_episodes: 100
normalised_scores: true
show: [curves, final_returns, diagnostics]
settings: {epsilon: 0.2, epochs: 10, entropy_coefficient: 0, initial_log_std: 0}
methods:
  - {label: "separate networks, 1 actor", algorithm: ppo}
  - {label: shared network, algorithm: ppo, settings: {shared_network: true}}
  - {label: 4 actors, algorithm: ppo, settings: {actors: 4, horizon: 512}}
  - {label: 16 actors, algorithm: ppo, settings: {actors: 16, horizon: 128}}

claims:
  - says: One network can serve the policy and the value function
    source: Lecture
    of: shared network
    similar: "separate networks, 1 actor"
  - says: N actors for T steps learn like one for N × T
    source: Lecture
    of: [4 actors, 16 actors]
    similar: "separate networks, 1 actor"
