"""Read the user's W&B settings as the SDK does, without the cost of importing it."""

import configparser
import os
from contextlib import suppress
from pathlib import Path

from pgbench.utils import process
from pgbench.utils.hashing import compute_digest

DEFAULT_PROJECT = "pgbench"
DEFAULT_TIMEOUT_SECONDS = 60
DESTINATION_SETTINGS = ("base_url", "entity", "project")


def read_user_setting(name: str) -> str | None:
    """Return the W&B setting `name` from the environment, or else from W&B's settings files."""
    return _read_environment_setting(name) or _read_settings_files().get(name)


def get_project() -> str:
    """Return the name of the W&B project that receives uploads."""
    return read_user_setting("project") or DEFAULT_PROJECT


def read_upload_timeout() -> float:
    """Return how many seconds a command waits for an upload that makes no progress."""
    return process.read_seconds_variable("PGBENCH_WANDB_SECONDS", DEFAULT_TIMEOUT_SECONDS)


def get_destination_suffix() -> str:
    """Return the suffix of marker file names that identifies the server, entity and project.

    Stored markers hash the environment variables alone, so the settings files enter the hash
    only if they select another project.
    """
    files_select_project = not _read_environment_setting("project") and (
        get_project() != DEFAULT_PROJECT
    )
    read_setting = read_user_setting if files_select_project else _read_environment_setting
    destination = [read_setting(name) for name in DESTINATION_SETTINGS]
    return f"-{compute_digest(destination)[:8]}" if any(destination) else ""


def _read_environment_setting(name: str) -> str | None:
    return os.environ.get(f"WANDB_{name.upper()}")


def _read_settings_files() -> dict[str, str]:
    """Merge the global settings file with the one that `wandb init` writes, which overrides it."""
    global_directory = Path(os.environ.get("WANDB_CONFIG_DIR") or "~/.config/wandb")
    workspace = Path(".wandb" if Path(".wandb").exists() else "wandb")
    settings: dict[str, str] = {}
    for directory in (global_directory.expanduser(), workspace):
        parser = configparser.ConfigParser()
        with suppress(configparser.Error):  # The SDK reports an invalid file and ignores it.
            parser.read(directory / "settings")
            settings.update(parser.items("default"))
    return settings
