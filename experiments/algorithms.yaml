title: Four algorithms on MuJoCo
description: Each algorithm has the library's defaults, the same on every task.
tasks:
  - Ant-v5
  - HalfCheetah-v5
  - Hopper-v5
  - Humanoid-v5
  - HumanoidStandup-v5
  - InvertedDoublePendulum-v5
  - InvertedPendulum-v5
  - Pusher-v5
  - Reacher-v5
  - Swimmer-v5
  - Walker2d-v5
seeds: 0-4
steps: 1_000_000
final_episodes: 100
methods: [reinforce, reinforce-baseline, trpo, ppo]
