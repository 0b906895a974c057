"""python -m pgbench pull: download summaries from W&B. Figures need no other input."""

import re
import tempfile
from pathlib import Path

from pgbench.errors import InputError
from pgbench.runs.loading import TRIALS
from pgbench.tracking import sdk
from pgbench.tracking.artifacts import ARTIFACT_TYPE, download_summary, fetch_newest_artifact
from pgbench.utils import files

SAFE_FILE_STEM = re.compile(r"\w[\w.@+~-]{0,119}")


def pull_summaries(project: str, results: Path) -> None:
    """Save the newest summary of each experiment in `project` below the directory `results`."""
    if not re.fullmatch(r"[^/]+/[^/]+", project):
        raise InputError(f"write the project as ENTITY/PROJECT, not {project!r}")
    try:
        api = sdk.wandb.Api()
        names = [collection.name for collection in api.artifact_collections(project, ARTIFACT_TYPE)]
        for name in names:
            artifact = fetch_newest_artifact(api, f"{project}/{name}")
            experiment = str(artifact.metadata.get("experiment", name))
            with tempfile.TemporaryDirectory() as download_directory:
                download_path = download_summary(artifact, Path(download_directory))
                print(f"Pulled {save_summary(download_path, experiment, results)}")
    except (sdk.wandb.Error, ValueError, KeyError, OSError, EOFError) as error:
        raise InputError(f"could not pull {project}: {error}") from None
    if not names:
        raise InputError(f"{project} has no summaries; run an experiment with wandb=online first")


def save_summary(download_path: Path, experiment: str, results: Path) -> Path:
    """Copy the summary at `download_path` into `results`, backing up a different one.

    `experiment` and the summary's trial are untrusted, and must not select another directory.
    """
    trial, content = files.read_json(download_path)["trial"], download_path.read_bytes()
    if trial not in (None, *TRIALS):
        raise InputError(f"the summary of {experiment!r} names the unknown trial {trial!r}")
    stem = experiment if SAFE_FILE_STEM.fullmatch(experiment) else files.slugify(experiment)
    path = results / (trial or "") / "summaries" / f"{stem}.json"
    if path.exists() and (existing_content := path.read_bytes()) != content:
        backup_path = path.parent / "replaced" / f"{stem}-{files.hash_file(path).decode()[:8]}.json"
        files.write_atomically(backup_path, existing_content)
        print(f"Moved the existing summary to {backup_path}")
    files.write_atomically(path, content)
    return path
