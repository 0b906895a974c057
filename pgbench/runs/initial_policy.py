"""The stored run that the setting `initial_policy` names: its validation and its hash."""

import hashlib
from pathlib import Path
from typing import Any

from pgbench.core.settings import Settings
from pgbench.environments.spaces import SpaceSpec
from pgbench.environments.tasks import inspect_task
from pgbench.errors import InputError, prefix_errors
from pgbench.plugins.signatures import (
    POLICY_KINDS,
    get_distribution_name,
    get_plugin_arguments,
    get_plugins,
)
from pgbench.runs.loading import read_manifest, read_verified_file, verify_run_files
from pgbench.runs.settings import resolve_acting_settings
from pgbench.utils.hashing import compute_digest

POLICY_SETTINGS = (
    *("network", "hidden", "activation", "distribution"),
    *("normalise_observations", "observation_clip_range", "min_observation_std", "rescale_actions"),
)
"""With another value for one of these, the same weights would be another policy."""


def get_source_directory(settings: Settings) -> Path | None:
    """Return the directory that `initial_policy` names, if the run has that setting."""
    path = vars(settings).get("initial_policy")
    return Path(path).expanduser() if path else None


def hash_source_policy(directory: Path) -> str:
    """Hash what a run reads from `directory`: the policy file, and the steps of its statistics."""
    with prefix_errors("initial_policy"):
        manifest = _read_source_manifest(directory)
        content = read_verified_file(directory, "policy.safetensors", manifest)
    return compute_digest(hashlib.sha256(content).hexdigest(), manifest["spent"]["steps"])


def check_source_policy(directory: Path, task: str, settings: Settings) -> None:
    """Raise InputError unless the policy in `directory` can act on `task` with `settings`."""
    with prefix_errors("initial_policy"):
        manifest = _read_source_manifest(directory)
        verify_run_files(directory, manifest)
        source_spec, space_spec = inspect_task(manifest["task"])[1], inspect_task(task)[1]
        if source_spec != space_spec:
            raise InputError(
                f"{directory} was trained on {manifest['task']}, with "
                f"{_describe_spaces(source_spec)}, but {task} has {_describe_spaces(space_spec)}"
            )
        source_settings = resolve_acting_settings(manifest["algorithm"], manifest["settings"])
        values = _get_policy_settings(settings)
        for name, source_value in _get_policy_settings(source_settings).items():
            if source_value != values[name]:
                raise InputError(
                    f"{directory} has {name}={source_value}, but this run has "
                    f"{name}={values[name]}; they must be equal"
                )


def _read_source_manifest(directory: Path) -> dict[str, Any]:
    if not (directory / "manifest.json").is_file():
        example = next(directory.glob("**/seed*/manifest.json"), None)
        raise InputError(
            f"{directory} is not the directory of a finished run; name one, such as "
            f"{example.parent if example else 'results/runs/TASK/ALGORITHM/seed0-IDENTITY'}"
        )
    manifest = read_manifest(directory)
    if "imported" in manifest:
        raise InputError(f"{directory} is an imported run, which has no policy")
    if manifest["status"] != "finished":
        raise InputError(f"{directory} has the status {manifest['status']}, not finished")
    return manifest


def _get_policy_settings(settings: Settings) -> dict[str, object]:
    values = settings.model_dump(mode="json") | {"distribution": get_distribution_name(settings)}
    kinds = [kind for kind, _ in get_plugins(settings) if kind in POLICY_KINDS]
    arguments = [name for kind in kinds for name in get_plugin_arguments(settings, kind)]
    return {name: values.get(name) for name in (*POLICY_SETTINGS, *arguments)}


def _describe_spaces(space_spec: SpaceSpec) -> str:
    kind = "image " if space_spec.is_image else "one-hot " if space_spec.is_one_hot else ""
    actions = f"continuous actions of size {space_spec.action_size}"
    if space_spec.category_counts:
        actions = f"{' × '.join(map(str, space_spec.category_counts))} discrete actions"
    return f"{kind}observations of shape {space_spec.observation_shape} and {actions}"
