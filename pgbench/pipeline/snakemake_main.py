"""Start Snakemake so that it imports nothing from the working directory. It needs python -P."""

import sys

# Snakemake appends this relative path to sys.path, and imports any plug-ins that it finds there.
DEPLOYMENT_DIRECTORY = ".snakemake/pip-deployments"

if __name__ == "__main__":
    sys.path_importer_cache[DEPLOYMENT_DIRECTORY] = None
    import snakemake

    sys.path.remove(snakemake.PIP_DEPLOYMENTS_PATH)
    from snakemake.cli import main

    sys.argv[0] = "snakemake"
    main()
