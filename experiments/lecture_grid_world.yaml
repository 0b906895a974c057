title: "Lecture: the deadly grid world"
description: >-
  Each step costs 1 and death costs 60; an episode starts anywhere on the top row and lasts at most
  50 steps. A deterministic policy must go the same way in both grey cells, so it sticks on one side.
  The best policy tosses a coin there, and earns −3.8.
tasks: pgbench/DeadlyGrid-v0
seeds: 0-9
steps: 100_000
final_episodes: 100
show: [grid_world, curves]
repeats: 1000
methods:
  - label: learned
    algorithm: reinforce-baseline
    settings: {gamma: 1, hidden: [], horizon: 256, learning_rate: 0.1, value_learning_rate: 0.2}

claims:
  - says: A stochastic policy beats every deterministic one
    source: Lecture
    of: learned
    measure: return
    above: best deterministic
  - says: In the grey cells it goes east half of the time
    source: Lecture
    paper: 0.5
    of: learned
    measure: P(east) in grey cells
    similar: 0.5
    within: 0.1
