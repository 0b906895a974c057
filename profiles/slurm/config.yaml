# snakemake --profile profiles/slurm --jobs 64
# Name an account or partition with --default-resources slurm_account=NAME slurm_partition=NAME.
executor: slurm
jobs: 16
retries: 5  # A job that was canceled, or ran out of time or memory, resumes from its checkpoints.
