title: Robust policy optimization
tasks: [Pendulum-v1]
seeds: 0-4
steps: 300_000
methods:
  - ppo-cleanrl
  - {label: RPO, algorithm: ppo-cleanrl, settings: {objective: "rpo:compute_rpo_objective"}}
