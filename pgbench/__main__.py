"""python -m pgbench."""

import sys

lazy from pgbench.cli.main import main

# `python -m` puts the working directory first on the path, so a pandas.py among downloaded results
# would run. Nothing has been imported from it yet, because the package's own imports are lazy.
if not sys.flags.safe_path:
    del sys.path[0]
main()
