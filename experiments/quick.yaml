title: A quick look
description: The four algorithms with the library's defaults, on two easy tasks.
tasks: [CartPole-v1, InvertedPendulum-v5]
seeds: 0-4
steps: 100_000
methods: [reinforce, reinforce-baseline, trpo, ppo]
