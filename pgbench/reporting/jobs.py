"""The jobs of the Snakefile's rules plot, tabulate and report. They read only summaries.

Each function takes the job's first declared output. The Snakefile imports this module, so the
plotting libraries are imported lazily.
"""

from pathlib import Path

from filelock import FileLock

from pgbench.experiments.outputs import OUTPUTS, list_output_files
from pgbench.experiments.summaries import get_summary_path
from pgbench.reporting.summary_file import list_outputs, list_summary_paths, read_summary
lazy from pgbench.reporting import page, rendering


def write_figure(path: Path) -> None:
    """Write the files of the figure at ROOT/figures/EXPERIMENT/NAME.png."""
    summary_path = get_summary_path(path.parents[2], path.parent.name)
    rendering.render_figure(summary_path, path.with_suffix(""))


def write_trpo_figure(path: Path) -> None:
    """Write ROOT/figures/trpo_figure4.png and its PDF file."""
    rendering.render_trpo_figure(path.parents[1], path.with_suffix(""))


def write_table(path: Path) -> None:
    """Write the files of the table at ROOT/tables/EXPERIMENT/NAME.md."""
    summary_path = get_summary_path(path.parents[2], path.parent.name)
    rendering.render_table(summary_path, path.with_suffix(""))


def write_page(path: Path) -> None:
    """Write ROOT/report.html, and delete the figures and tables that are no longer shown."""
    root = path.parent
    # With the lock, the command that writes the page last has also read the newest files.
    with FileLock(root / ".report.lock"):
        for summary_path in list_summary_paths(root):
            obsolete_names = OUTPUTS.keys() - list_outputs(read_summary(summary_path))
            for obsolete_path in list_output_files(root, summary_path.stem, obsolete_names):
                obsolete_path.unlink(missing_ok=True)
        page.render_page(root)
