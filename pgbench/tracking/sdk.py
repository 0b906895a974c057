"""Start and finish runs with the W&B SDK, configured to send only what pgbench logs."""

import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

os.environ["WANDB_ERROR_REPORTING"] = "false"  # The SDK reads it on import.

import wandb

from pgbench.errors import InputError
from pgbench.tracking import Mode, transaction_logs
from pgbench.tracking.naming import RunDescription, shorten_name
from pgbench.tracking.user_settings import get_project, read_upload_timeout
from pgbench.utils import files

RUN_ID_FILE = ".wandb-id"
DELETED_RUN_MESSAGE = "previously created and deleted"
SINGLE_RUN_VARIABLES = (
    "WANDB_RUN_ID",
    "WANDB_RESUME",
    "WANDB_RESUME_FROM",
    "WANDB_FORK_FROM",
    "WANDB_SWEEP_ID",
    "WANDB_LAUNCH",
)
"""These would direct every run that this process starts to one existing W&B run."""


class UploadError(Exception):
    """The SDK could not deliver part of a run."""


def start_run(
    root: Path, mode: Mode, description: RunDescription, state_directory: Path
) -> wandb.Run:
    """Start or resume the W&B run whose id is stored in `state_directory`.

    The id is stored before the first request and is the same in both modes, so a retry and
    `wandb sync` write to the same W&B run. It changes only if that run was deleted.
    """
    id_path = state_directory / RUN_ID_FILE
    run_id = id_path.read_text() if id_path.exists() else _create_run_id(id_path)
    try:
        return _init_run(root, mode, description, run_id)
    except wandb.Error as error:
        # The SDK's backend would otherwise reject a retry, because the id is still in use.
        wandb.setup().ensure_service().inform_finish(run_id)
        if DELETED_RUN_MESSAGE not in str(error):
            raise
    return _init_run(root, mode, description, _create_run_id(id_path))


def finish_run(run: wandb.Run, failed: bool = False) -> None:
    """Finish `run`, and raise UploadError unless all of its data was delivered.

    `Run.finish` returns normally after the server rejects data. The SDK's backend records
    the rejection only in the run's internal log.
    """
    run.finish(exit_code=int(failed))
    log_path = Path(run.settings.log_internal)
    for entry in map(json.loads, log_path.read_bytes().splitlines()):
        if entry["level"] == "ERROR":
            raise UploadError(f"{entry['msg']} (see {log_path})")
    transaction_logs.supersede_logs(
        Path(run.settings.sync_file), run.id, run.project, is_delivered=not run.offline
    )
    if run.offline:
        # The debug logs contain absolute paths, and `wandb sync` does not read them.
        shutil.rmtree(log_path.parent, ignore_errors=True)


@contextmanager
def open_run(
    root: Path, mode: Mode, description: RunDescription, state_directory: Path
) -> Iterator[wandb.Run]:
    """Call `start_run` on entry and `finish_run` on exit. An exception fails the W&B run."""
    run = start_run(root, mode, description, state_directory)
    try:
        yield run
    except Exception:
        run.finish(exit_code=1)
        raise
    finish_run(run)


@contextmanager
def report_upload_errors() -> Iterator[None]:
    """Print and suppress an upload error. No marker was written, so the next command retries."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # An unexpected response can raise any exception type.
        print(f"pgbench: results are saved, but W&B did not accept them: {error}", file=sys.stderr)


def _create_run_id(id_path: Path) -> str:
    run_id = uuid.uuid4().hex[:12]
    files.write_atomically(id_path, run_id.encode())
    return run_id


def _init_run(root: Path, mode: Mode, description: RunDescription, run_id: str) -> wandb.Run:
    for variable in SINGLE_RUN_VARIABLES:
        os.environ.pop(variable, None)
    # The SDK stages artifact files there. Its default is in the home directory.
    os.environ.setdefault("WANDB_DATA_DIR", str(root.resolve() / "wandb"))
    user_settings = wandb.setup().settings
    tags = dict.fromkeys([*description.tags, *(user_settings.run_tags or ())])
    group = user_settings.run_group or description.group
    # The SDK retries a deleted run's id until this expires, which must precede the upload timeout.
    init_timeout = (
        max(read_upload_timeout() / 3, 1) if mode == "online" else user_settings.init_timeout
    )
    return wandb.init(
        project=get_project(),
        dir=root,
        mode=mode,
        id=run_id,
        resume="allow" if mode == "online" else None,
        reinit="create_new",
        name=shorten_name(user_settings.run_name or description.name),
        group=group and shorten_name(group),
        tags=[shorten_name(tag) for tag in tags],
        job_type=description.job_type,
        config=description.config,
        settings=wandb.Settings(
            silent=True,
            console="off",
            host="pgbench",
            program="pgbench",
            use_dot_wandb=False,
            init_timeout=init_timeout,
            symlink=False,
            disable_git=True,
            disable_code=True,
            sagemaker_disable=True,
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
        ),
    )
