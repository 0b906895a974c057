cores: all
scheduler: greedy  # The default solver can stall on thousands of equal jobs.
quiet: [rules, host, reason]
force-use-threads: true  # Otherwise each `run:` job starts Snakemake again.
rerun-triggers: [mtime, params, code]  # A summary's list of inputs changes once its runs are trained.
max-checksum-file-size: 0  # Snakemake would hash every input again for each output file.

# Each run has its own lock, so a killed command needs no unlocking, and commands can share a directory.
nolock: true
rerun-incomplete: true
latency-wait: 60  # For a shared file system, or for a figure that another command is redrawing.
