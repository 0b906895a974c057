title: Natural gradient's step size, for trpo_gymnasium_locomotion
description: At full length, as in the paper, because a fixed step size moves further as returns grow.
tasks: Hopper-v5
seeds: 100
updates: 100
final_updates: 5
normalised_scores: true
show: [curves, final_returns, diagnostics]
settings: {hidden: [50], horizon: 50_000}
methods:
  - {label: "natural gradient, learning_rate 0.01", algorithm: natural-gradient, settings: {learning_rate: 0.01}}
  - {label: "natural gradient, learning_rate 0.03", algorithm: natural-gradient, settings: {learning_rate: 0.03}}
  - {label: "natural gradient, learning_rate 0.09", algorithm: natural-gradient, settings: {learning_rate: 0.09}}
  - {label: "natural gradient, learning_rate 0.27", algorithm: natural-gradient, settings: {learning_rate: 0.27}}
