title: Why single path regresses on cart-pole
baselines: {experiment: trpo_gymnasium_cartpole, methods: [Single path]}
seeds: 0-29
updates: 50
normalised_scores: true
show: [curves, final_returns]
methods:
  - label: With a baseline
    algorithm: trpo-single-path
    settings: {<<: &figure_4 {hidden: [], initial_log_std: 0, cg_damping: 0.001}, advantage: "centred:centred"}
  - label: Half the step
    algorithm: trpo-single-path
    settings: {<<: *figure_4, max_kl: 0.0025}
  - label: Raw observations
    algorithm: trpo-single-path
    settings: {<<: *figure_4, normalise_observations: false}
claims:
  - &drawdown {says: A baseline reduces the drawdown, source: a hypothesis, of: With a baseline, measure: largest fall, below: Single path}
  - {<<: *drawdown, says: A shorter step reduces the drawdown, of: Half the step}
  - {<<: *drawdown, says: Fixed inputs reduce the drawdown, of: Raw observations}
