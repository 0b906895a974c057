title: "TRPO's single path: what the baseline and the task each contribute"
description: >-
  Single path with and without the time baseline, on Gymnasium's swimmer and on the paper's. The other
  settings are those of trpo_gymnasium_swimmer, which shares the runs without a baseline on Swimmer-v5.
tasks: [Swimmer-v5, pgbench/TrpoSwimmer-v0]
seeds: 0-4
updates: 50
final_updates: 5
show: [curves, final_returns]
settings: {hidden: [30], horizon: 50_000, gamma: 0.99, max_kl: 0.01, initial_log_std: 0, cg_damping: 0.001}
methods:
  - {label: No baseline, algorithm: trpo-single-path}
  - {label: Time baseline, algorithm: trpo-single-path, settings: {baseline: time}}

claims:
  - &faster
    says: The time baseline gives a faster swimmer on the paper's task
    source: TRPO, inferred protocol of Figure 4
    of: Time baseline
    measure: forward speed
    tasks: pgbench/TrpoSwimmer-v0
    above: No baseline
  - {<<: *faster, says: The time baseline gives a faster swimmer on Gymnasium's task, tasks: Swimmer-v5}
