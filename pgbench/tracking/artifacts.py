"""Store an experiment's summary in a W&B artifact, and read it back."""

import base64
import gzip
import re
import time
import uuid
from pathlib import Path

lazy from wandb.sdk.artifacts.artifact_manifest_entry import ArtifactManifestEntry
lazy from wandb.sdk.lib.paths import LogicalPath

from pgbench.tracking import Mode, sdk
from pgbench.utils.hashing import compute_digest

ARTIFACT_TYPE = "pgbench-summary"
SUMMARY_ENTRY = "summary.json"
INLINE_CONTENT_KEY = "gzip_base64"
MAX_STEM_LENGTH = 100
"""With a trial and a hash, an artifact's name stays within W&B's limit of 128 characters."""


def make_artifact_name(experiment: str, trial: str | None) -> str:
    """Return an ASCII name, as the service requires, that is distinct for each experiment."""
    name = re.sub(r"[^\w-]", "_", experiment, flags=re.ASCII)[:MAX_STEM_LENGTH]
    if name != experiment:
        name += f".{compute_digest(experiment)[:8]}"
    return f"{trial}.{name}" if trial else name


def make_summary_artifact(
    summary_path: Path, experiment: str, trial: str | None, mode: Mode
) -> sdk.wandb.Artifact:
    """Return an artifact with the file `summary_path` that always creates a new version.

    The service creates no version for content that an earlier version has, and leaves `latest`
    unchanged. A random upload id makes the content unique.
    """
    metadata = {"experiment": experiment, "mode": mode, "logged_at": time.time()}
    artifact = sdk.wandb.Artifact(
        make_artifact_name(experiment, trial), ARTIFACT_TYPE, metadata=metadata
    )
    upload_id = uuid.uuid4().hex
    if mode == "online":
        artifact.add_file(str(summary_path), SUMMARY_ENTRY)
        with artifact.new_file("upload_id.txt") as file:
            file.write(upload_id)
    else:
        # An offline run records an artifact's files by absolute path, so `wandb sync` would lose
        # them after a move. The manifest is stored inside the run, so it carries the content.
        content = base64.b64encode(gzip.compress(summary_path.read_bytes())).decode()
        entry = ArtifactManifestEntry(
            path=LogicalPath(SUMMARY_ENTRY),
            ref=f"pgbench://summary/{upload_id}",
            digest=upload_id,
            extra={INLINE_CONTENT_KEY: content},
        )
        artifact.manifest.add_entry(entry)
    return artifact


def fetch_newest_artifact(api: sdk.wandb.Api, collection_path: str) -> sdk.wandb.Artifact:
    """Return the version in `collection_path` (ENTITY/PROJECT/NAME) that was logged last."""
    latest = api.artifact(f"{collection_path}:latest")
    if latest.metadata.get("mode") != "offline" or latest.version == "v0":
        return latest
    # `wandb sync` uploads runs later and concurrently, so version numbers can be out of order.
    versions = api.artifacts(ARTIFACT_TYPE, collection_path)
    return max(versions, key=lambda version: version.metadata.get("logged_at", 0))


def download_summary(artifact: sdk.wandb.Artifact, output_directory: Path) -> Path:
    """Write the summary in `artifact` to a file in `output_directory`, and return its path."""
    entry = artifact.get_entry(SUMMARY_ENTRY)
    if INLINE_CONTENT_KEY not in entry.extra:
        return Path(entry.download(str(output_directory), skip_cache=True))
    path = output_directory / SUMMARY_ENTRY
    path.write_bytes(gzip.decompress(base64.b64decode(entry.extra[INLINE_CONTENT_KEY])))
    return path
