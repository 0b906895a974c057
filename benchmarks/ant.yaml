title: TRPO on Ant without contact forces
description: The default TRPO, without the contact forces that Ant-v5 adds to its observation.
tasks: ["Ant-v5(include_cfrc_ext_in_observation=False)"]
seeds: 0-1
steps: 1_000_000
final_episodes: 100
methods: [trpo]
