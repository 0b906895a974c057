title: Four trials per method, for trpo_gymnasium_locomotion
tasks: Hopper-v5
seeds: 100
updates: 8
final_updates: 2
normalised_scores: true
show: final_returns
settings: {hidden: [50], horizon: 50_000, max_kl: 0.01, minibatch: 256}
methods:
  - {label: "single path, cg_damping 0.001", algorithm: trpo-single-path, settings: {cg_damping: 0.001}}
  - {label: "single path, cg_damping 0.01", algorithm: trpo-single-path, settings: {cg_damping: 0.01}}
  - {label: "single path, cg_damping 0.1", algorithm: trpo-single-path, settings: {cg_damping: 0.1}}
  - {label: "single path, cg_damping 1", algorithm: trpo-single-path, settings: {cg_damping: 1}}
  - {label: "vine, cg_damping 0.001", algorithm: trpo-vine, settings: {horizon: 4000, branch_states: 115, branch_length: 100, cg_damping: 0.001}}
  - {label: "vine, cg_damping 0.01", algorithm: trpo-vine, settings: {horizon: 4000, branch_states: 115, branch_length: 100, cg_damping: 0.01}}
  - {label: "vine, cg_damping 0.1", algorithm: trpo-vine, settings: {horizon: 4000, branch_states: 115, branch_length: 100, cg_damping: 0.1}}
  - {label: "vine, cg_damping 1", algorithm: trpo-vine, settings: {horizon: 4000, branch_states: 115, branch_length: 100, cg_damping: 1}}
  - {label: "CEM, search_std 0.01", algorithm: cem, settings: {horizon: 1000, population: 50, search_std: 0.01, extra_std: 0.003}}
  - {label: "CEM, search_std 0.03", algorithm: cem, settings: {horizon: 1000, population: 50, search_std: 0.03, extra_std: 0.01}}
  - {label: "CEM, search_std 0.1", algorithm: cem, settings: {horizon: 1000, population: 50, search_std: 0.1, extra_std: 0.03}}
  - {label: "CEM, search_std 0.3", algorithm: cem, settings: {horizon: 1000, population: 50, search_std: 0.3, extra_std: 0.1}}
  - {label: "RWR, learning_rate 0.0003", algorithm: rwr, settings: {learning_rate: 0.0003}}
  - {label: "RWR, learning_rate 0.001", algorithm: rwr, settings: {learning_rate: 0.001}}
  - {label: "RWR, learning_rate 0.003", algorithm: rwr, settings: {learning_rate: 0.003}}
  - {label: "RWR, learning_rate 0.01", algorithm: rwr, settings: {learning_rate: 0.01}}
