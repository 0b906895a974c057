title: Four trials per method, for trpo_gymnasium_cartpole
tasks: CartPole-v1
seeds: 100
updates: 20
final_updates: 2
normalised_scores: true
show: final_returns
settings: {hidden: [], horizon: 5000, max_kl: 0.01, minibatch: 256}
methods:
  - {label: "single path, cg_damping 0.001", algorithm: trpo-single-path, settings: {cg_damping: 0.001}}
  - {label: "single path, cg_damping 0.01", algorithm: trpo-single-path, settings: {cg_damping: 0.01}}
  - {label: "single path, cg_damping 0.1", algorithm: trpo-single-path, settings: {cg_damping: 0.1}}
  - {label: "single path, cg_damping 1", algorithm: trpo-single-path, settings: {cg_damping: 1}}
  - {label: "vine, cg_damping 0.001", algorithm: trpo-vine, settings: {horizon: 1000, branch_states: 40, branch_length: 50, cg_damping: 0.001}}
  - {label: "vine, cg_damping 0.01", algorithm: trpo-vine, settings: {horizon: 1000, branch_states: 40, branch_length: 50, cg_damping: 0.01}}
  - {label: "vine, cg_damping 0.1", algorithm: trpo-vine, settings: {horizon: 1000, branch_states: 40, branch_length: 50, cg_damping: 0.1}}
  - {label: "vine, cg_damping 1", algorithm: trpo-vine, settings: {horizon: 1000, branch_states: 40, branch_length: 50, cg_damping: 1}}
  - {label: "natural gradient, learning_rate 0.03", algorithm: natural-gradient, settings: {learning_rate: 0.03}}
  - {label: "natural gradient, learning_rate 0.09", algorithm: natural-gradient, settings: {learning_rate: 0.09}}
  - {label: "natural gradient, learning_rate 0.27", algorithm: natural-gradient, settings: {learning_rate: 0.27}}
  - {label: "natural gradient, learning_rate 0.81", algorithm: natural-gradient, settings: {learning_rate: 0.81}}
  - {label: "max KL, cg_damping 0.001", algorithm: trpo-max-kl, settings: {cg_damping: 0.001}}
  - {label: "max KL, cg_damping 0.01", algorithm: trpo-max-kl, settings: {cg_damping: 0.01}}
  - {label: "max KL, cg_damping 0.1", algorithm: trpo-max-kl, settings: {cg_damping: 0.1}}
  - {label: "max KL, cg_damping 1", algorithm: trpo-max-kl, settings: {cg_damping: 1}}
  - {label: "empirical FIM, cg_damping 0.001", algorithm: trpo-empirical-fim, settings: {cg_damping: 0.001}}
  - {label: "empirical FIM, cg_damping 0.01", algorithm: trpo-empirical-fim, settings: {cg_damping: 0.01}}
  - {label: "empirical FIM, cg_damping 0.1", algorithm: trpo-empirical-fim, settings: {cg_damping: 0.1}}
  - {label: "empirical FIM, cg_damping 1", algorithm: trpo-empirical-fim, settings: {cg_damping: 1}}
  - {label: "CEM, search_std 0.01", algorithm: cem, settings: {horizon: 200, population: 25, search_std: 0.01, extra_std: 0.003}}
  - {label: "CEM, search_std 0.03", algorithm: cem, settings: {horizon: 200, population: 25, search_std: 0.03, extra_std: 0.01}}
  - {label: "CEM, search_std 0.1", algorithm: cem, settings: {horizon: 200, population: 25, search_std: 0.1, extra_std: 0.03}}
  - {label: "CEM, search_std 0.3", algorithm: cem, settings: {horizon: 200, population: 25, search_std: 0.3, extra_std: 0.1}}
  - {label: "CMA, search_std 0.03", algorithm: cma, settings: {horizon: 200, population: 25, search_std: 0.03}}
  - {label: "CMA, search_std 0.1", algorithm: cma, settings: {horizon: 200, population: 25, search_std: 0.1}}
  - {label: "CMA, search_std 0.3", algorithm: cma, settings: {horizon: 200, population: 25, search_std: 0.3}}
  - {label: "CMA, search_std 1", algorithm: cma, settings: {horizon: 200, population: 25, search_std: 1}}
  - {label: "RWR, learning_rate 0.0003", algorithm: rwr, settings: {learning_rate: 0.0003}}
  - {label: "RWR, learning_rate 0.001", algorithm: rwr, settings: {learning_rate: 0.001}}
  - {label: "RWR, learning_rate 0.003", algorithm: rwr, settings: {learning_rate: 0.003}}
  - {label: "RWR, learning_rate 0.01", algorithm: rwr, settings: {learning_rate: 0.01}}
