title: The default PPO of three libraries
description: >-
  CleanRL's and Stable-Baselines3's defaults, expressed as settings, beside pgbench's. The published
  returns come from earlier versions of the tasks, and from three to six seeds.
baselines: {experiment: algorithms, methods: [ppo]}
tasks: [HalfCheetah-v5, Hopper-v5, Walker2d-v5]
seeds: 0-4
steps: 1_000_000
final_episodes: 100
methods: [ppo-cleanrl, ppo-sb3]

# The returns are those of published/elsewhere.csv. The tolerances were fixed before training: half
# of the published return on one task, and a quarter of it for the mean over the tasks.
claims:
  - &cleanrl
    says: CleanRL's settings match its published mean return
    source: CleanRL's documentation
    paper: 2038
    of: ppo-cleanrl
    measure: return
    similar: 2037.8
    within: 509
  - {<<: *cleanrl, says: CleanRL's settings match its return on HalfCheetah, tasks: [HalfCheetah-v5], paper: 1443, similar: 1442.64, within: 721}
  - {<<: *cleanrl, says: CleanRL's settings match its return on Hopper, tasks: [Hopper-v5], paper: 2383, similar: 2382.86, within: 1191}
  - {<<: *cleanrl, says: CleanRL's settings match its return on Walker2d, tasks: [Walker2d-v5], paper: 2288, similar: 2287.95, within: 1144}
  # That file has no returns for Stable-Baselines3, so the reference is the PPO that it descends
  # from. Unlike Stable-Baselines3's defaults, that one normalizes observations and rewards.
  - says: Stable-Baselines3's settings match the mean return of OpenAI Baselines
    source: OpenAI Baselines, MuJoCo 1M benchmark
    paper: 2470
    of: ppo-sb3
    measure: return
    similar: 2469.9
    within: 617
  - says: pgbench's defaults beat both libraries' defaults
    source: a hypothesis
    of: ppo
    measure: return
    above: [ppo-cleanrl, ppo-sb3]
