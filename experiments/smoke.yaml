# These overrides shrink every other experiment, to check that the pipeline runs.
seeds: 0-1
steps: 384
repeats: 2
random_episodes: 20
settings: {horizon: 128, epochs: 2, minibatch: 64, population: 3, branch_states: 4, branch_length: 5}
# These replace a method's values only where it has `episodes_per_update`. The damping keeps
# natural gradient stable on so few samples.
episode_settings: {episodes_per_update: 3, lbfgs_evaluations: 2, fisher_stride: 1, cg_damping: 10}
# Each experiment keeps only its first task. These use another, because theirs would end no episode.
tasks:
  algorithms: Walker2d-v5
  implementation_details: Hopper-v5
  library_defaults: Hopper-v5
  ppo_comparison: Hopper-v5
  ppo_comparison_annealed: Hopper-v5
  ppo_objectives: Hopper-v5
  ppo_objectives_annealed: Hopper-v5
