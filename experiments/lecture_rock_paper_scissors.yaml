title: "Lecture: rock-paper-scissors"
description: >-
  The opponent plays the best answer to the player's last 20 moves, so any favourite move is
  punished. With γ = 0 the player only answers the opponent in turn: it keeps moving around uniform
  play, and its time average settles there.
tasks: pgbench/RockPaperScissors-v0
seeds: 0-9
episodes: 600
final_episodes: 100
show: rock_paper_scissors
methods:
  - label: learned
    algorithm: reinforce
    settings:
      gamma: 0
      hidden: []
      horizon: 100
      learning_rate: 0.01
      anneal: false
      initial_probabilities: [0.8, 0.1, 0.1]

claims:
  - says: A stochastic policy beats every deterministic one, which the opponent exploits
    source: Lecture
    of: learned
    measure: return
    above: best deterministic
  - says: The learned policy earns about what uniform play does
    source: Lecture
    paper: 0
    of: learned
    measure: return
    similar: 0
    within: 10  # A tenth of what a deterministic policy loses.
  - says: Averaged over time, the learned policy is uniform
    source: Lecture
    paper: 0  # Each move has a probability of 1/3.
    of: learned
    measure: distance from uniform
    below: 0.05
