title: Classic control
description: The four algorithms and PPO's other objectives, with the library's defaults.
tasks: [CartPole-v1, Acrobot-v1, MountainCarContinuous-v0, Pendulum-v1]
seeds: 0-9
steps: 300_000
final_episodes: 100
methods: [reinforce, reinforce-baseline, trpo, ppo, ppo-noclip, ppo-kl, ppo-adaptive-kl]
