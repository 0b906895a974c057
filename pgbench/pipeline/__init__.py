"""What the Snakefile calls: job planning, and the jobs. Planning imports no torch."""
