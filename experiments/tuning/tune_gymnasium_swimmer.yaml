title: Four trials per method, for trpo_gymnasium_swimmer
tasks: Swimmer-v5
seeds: 100
updates: 8
final_updates: 2
normalised_scores: true
show: final_returns
settings: {hidden: [30], horizon: 50_000, max_kl: 0.01, minibatch: 256}
methods:
  - {label: "single path, cg_damping 0.001", algorithm: trpo-single-path, settings: {cg_damping: 0.001}}
  - {label: "single path, cg_damping 0.01", algorithm: trpo-single-path, settings: {cg_damping: 0.01}}
  - {label: "single path, cg_damping 0.1", algorithm: trpo-single-path, settings: {cg_damping: 0.1}}
  - {label: "single path, cg_damping 1", algorithm: trpo-single-path, settings: {cg_damping: 1}}
  - {label: "vine, cg_damping 0.001", algorithm: trpo-vine, settings: {horizon: 16_000, branch_states: 125, branch_length: 50, cg_damping: 0.001}}
  - {label: "vine, cg_damping 0.01", algorithm: trpo-vine, settings: {horizon: 16_000, branch_states: 125, branch_length: 50, cg_damping: 0.01}}
  - {label: "vine, cg_damping 0.1", algorithm: trpo-vine, settings: {horizon: 16_000, branch_states: 125, branch_length: 50, cg_damping: 0.1}}
  - {label: "vine, cg_damping 1", algorithm: trpo-vine, settings: {horizon: 16_000, branch_states: 125, branch_length: 50, cg_damping: 1}}
  - {label: "natural gradient, learning_rate 0.01", algorithm: natural-gradient, settings: {cg_damping: 0.001, learning_rate: 0.01}}
  - {label: "natural gradient, learning_rate 0.03", algorithm: natural-gradient, settings: {cg_damping: 0.001, learning_rate: 0.03}}
  - {label: "natural gradient, learning_rate 0.1", algorithm: natural-gradient, settings: {cg_damping: 0.001, learning_rate: 0.1}}
  - {label: "natural gradient, learning_rate 0.3", algorithm: natural-gradient, settings: {cg_damping: 0.001, learning_rate: 0.3}}
  - {label: "empirical FIM, cg_damping 0.001", algorithm: trpo-empirical-fim, settings: {cg_damping: 0.001}}
  - {label: "empirical FIM, cg_damping 0.01", algorithm: trpo-empirical-fim, settings: {cg_damping: 0.01}}
  - {label: "empirical FIM, cg_damping 0.1", algorithm: trpo-empirical-fim, settings: {cg_damping: 0.1}}
  - {label: "empirical FIM, cg_damping 1", algorithm: trpo-empirical-fim, settings: {cg_damping: 1}}
  - {label: "CEM, search_std 0.01", algorithm: cem, settings: {horizon: 1000, population: 50, search_std: 0.01, extra_std: 0.003}}
  - {label: "CEM, search_std 0.03", algorithm: cem, settings: {horizon: 1000, population: 50, search_std: 0.03, extra_std: 0.01}}
  - {label: "CEM, search_std 0.1", algorithm: cem, settings: {horizon: 1000, population: 50, search_std: 0.1, extra_std: 0.03}}
  - {label: "CEM, search_std 0.3", algorithm: cem, settings: {horizon: 1000, population: 50, search_std: 0.3, extra_std: 0.1}}
  - {label: "CMA, search_std 0.03", algorithm: cma, settings: {horizon: 1000, population: 50, search_std: 0.03}}
  - {label: "CMA, search_std 0.1", algorithm: cma, settings: {horizon: 1000, population: 50, search_std: 0.1}}
  - {label: "CMA, search_std 0.3", algorithm: cma, settings: {horizon: 1000, population: 50, search_std: 0.3}}
  - {label: "CMA, search_std 1", algorithm: cma, settings: {horizon: 1000, population: 50, search_std: 1}}
  - {label: "RWR, learning_rate 0.0003", algorithm: rwr, settings: {learning_rate: 0.0003}}
  - {label: "RWR, learning_rate 0.001", algorithm: rwr, settings: {learning_rate: 0.001}}
  - {label: "RWR, learning_rate 0.003", algorithm: rwr, settings: {learning_rate: 0.003}}
  - {label: "RWR, learning_rate 0.01", algorithm: rwr, settings: {learning_rate: 0.01}}
