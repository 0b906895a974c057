title: A quadratic penalty in place of clipping
baselines: {experiment: classic_control, methods: [ppo]}
tasks: [CartPole-v1, Acrobot-v1, Pendulum-v1]
steps: 300_000
methods:
  - {label: quadratic, algorithm: ppo, settings: {objective: "mine:quadratic"}}
