title: Possible causes of the curves of Figure 3 that differ on Reacher
tasks: Reacher-v5
seeds: 100-102
steps: 1_000_000
final_episodes: 100
show: [curves, final_returns]
settings: {stochastic_policy: true, rescale_actions: false, clip_actions: false}
methods:
  # 0.01 is the entropy bonus that A2C commonly has on Atari.
  - {label: A2C with an entropy bonus, algorithm: a2c, settings: {learning_rate: 0.002, entropy_coefficient: 0.01}}
  - {label: CEM with 200 candidates, algorithm: cem, settings: {search_std: 0.1, extra_std: 0.03, population: 200}}

# The constants are the paper's last value, and the return of the random policy.
claims:
  - {says: A2C with an entropy bonus ends near the paper's curve, source: a hypothesis, of: A2C with an entropy bonus, measure: return, similar: -25, within: 8}
  - {says: CEM with 200 candidates ends above the random policy, source: a hypothesis, of: CEM with 200 candidates, measure: return, above: -109}
