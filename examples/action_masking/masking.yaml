title: Masking Taxi's invalid actions
tasks: ["Taxi-v4 | masking:append_mask"]
seeds: 0-4
steps: 300_000
methods: [ppo, {label: masked, algorithm: ppo, settings: {distribution: "masking:MaskedHead"}}]
