"""The job of the Snakefile's `summarize` rule."""

from pathlib import Path

from filelock import FileLock

from pgbench.experiments.summaries import assemble_summary, is_published_summary
from pgbench.pipeline.launch import LaunchDirectory
from pgbench.utils import files


def write_summary(path: Path, launch_id: str) -> None:
    """Write the summary at `path`, as the job file of the launch `launch_id` describes it."""
    root = path.parents[1]
    launch_directory = LaunchDirectory(root, launch_id)
    work = launch_directory.read_job("summarize", path.stem)
    with FileLock(path.with_name(f".{path.stem}.lock")):
        if "spec" in work:
            summary = assemble_summary(root, work["spec"])
            for run_index, score in work["published_scores"]:
                summary["runs"][run_index]["published_score"] = score
        elif path.exists() and not is_published_summary(files.read_json(path)):
            return  # Another command has written a summary of local runs since the planning.
        else:
            summary = work["published_summary"]
        files.write_atomically(path, files.encode_json(summary))
    launch_directory.get_marker_path("summarize", path.stem).touch()
