title: "Sutton and Barto: the short corridor"
description: >-
  The book's boxed algorithms, which take a plain gradient step for each time step of an episode. It
  gives no starting policy or cap on an episode; these are p = 0.05 and 1000 steps. The largest step
  size leaves some runs stuck at the cap, and its mean depends mostly on how many.
tasks: pgbench/ShortCorridor-v0
seeds: 0-99
episodes: 1000
final_episodes: 100
show: [short_corridor, final_returns]
mirror_curves: true
settings: {gamma: 1, hidden: [], horizon: 1, initial_probabilities: [0.95, 0.05]}
methods:
  - {label: "α = 2⁻¹²", algorithm: reinforce-stepwise, settings: {learning_rate: 0.000244140625}}
  - {label: "α = 2⁻¹³", algorithm: reinforce-stepwise, settings: {learning_rate: 0.0001220703125}}
  - {label: "α = 2⁻¹⁴", algorithm: reinforce-stepwise, settings: {learning_rate: 0.00006103515625}}
  - label: "baseline, α = 2⁻⁹ and 2⁻⁶"
    algorithm: reinforce-baseline-stepwise
    settings: {learning_rate: 0.001953125, value_learning_rate: 0.015625}

# The book's values are read off its figures, and are themselves means of 100 runs. At episode 200
# the tolerance is half the gap between the two curves. At episode 1000, where they nearly meet, it
# is the whole gap.
claims:
  - &at_200
    says: With α = 2⁻¹³, the return at episode 200 is the book's
    source: Figure 13.1
    paper: −21
    of: "α = 2⁻¹³"
    measure: return
    at: 200
    similar: -21
    within: 5.5
  - &at_1000
    <<: *at_200
    says: With α = 2⁻¹³, the return at episode 1000 is the book's
    paper: −12.5
    at: 1000
    similar: -12.5
    within: 2
  - <<: *at_200
    says: With α = 2⁻¹⁴, the return at episode 200 is the book's
    paper: −32
    of: "α = 2⁻¹⁴"
    similar: -32
  - <<: *at_1000
    says: With α = 2⁻¹⁴, the return at episode 1000 is the book's
    paper: −14.5
    of: "α = 2⁻¹⁴"
    similar: -14.5
  - says: α = 2⁻¹³ learns faster than α = 2⁻¹⁴
    source: Figure 13.1
    paper: −21 against −32
    of: "α = 2⁻¹³"
    measure: return
    at: 200
    above: "α = 2⁻¹⁴"
  - says: Too large a step size ends worse
    source: Figure 13.1
    paper: −41 against −12.5
    of: "α = 2⁻¹²"
    measure: return
    below: "α = 2⁻¹³"
  - <<: *at_1000
    says: With a baseline, it is near the optimum by episode 100
    source: Figure 13.2
    paper: about −11.7
    of: "baseline, α = 2⁻⁹ and 2⁻⁶"
    at: 100
    similar: -11.657
    within: 3.5  # 5% of the gap between the initial return, −82.1, and the optimum.
  - says: A baseline learns much faster
    source: Figure 13.2
    of: "baseline, α = 2⁻⁹ and 2⁻⁶"
    measure: return
    at: 100
    above: "α = 2⁻¹³"
