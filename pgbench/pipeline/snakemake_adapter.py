"""Everything that pgbench reads from, or changes in, Snakemake's workflow object.

These interfaces can change between Snakemake releases. tests/test_pipeline.py covers each one.
"""

import gc
from pathlib import Path
from typing import Any

from snakemake.common.workdir_handler import WorkdirHandler
from snakemake.io import IOFile


class SnakemakeAdapter:
    """The properties below `find_invocation_directory` are valid once the DAG is being built."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    @property
    def is_main_process(self) -> bool:
        """False in a cluster job, which parses the Snakefile again."""
        return self._workflow.is_main_process

    @property
    def config_arguments(self) -> list[str]:
        """The KEY=VALUE arguments of --config, as text."""
        return self._workflow.config_settings.config_args or []

    @property
    def is_verbose(self) -> bool:
        """Whether the command has --dry-run or --verbose."""
        settings = self._workflow.output_settings
        return settings.dryrun or settings.verbose

    def find_invocation_directory(self) -> Path:
        """Return the working directory of the command before --directory changed it."""
        if self._workflow.overwrite_workdir is None:
            return Path.cwd()
        # Only the handler records it, and the workflow has no reference to the handler.
        handlers = (item for item in gc.get_objects() if type(item) is WorkdirHandler)
        return next(handler.olddir for handler in handlers if handler.olddir)

    @property
    def requested_targets(self) -> list[str]:
        """The rule names and paths on the command line that become targets of the DAG."""
        settings = self._workflow.dag_settings
        return sorted({*(settings.targets or ["all"]), *settings.forcerun, *settings.until})

    @property
    def parallel_jobs(self) -> int:
        return self._workflow.nodes if self._workflow.non_local_exec else self._workflow.cores

    @property
    def is_dry_run(self) -> bool:
        return self._workflow.dryrun

    @property
    def is_training_forced(self) -> bool:
        settings = self._workflow.dag_settings
        return settings.forceall or not {"train", "measure"}.isdisjoint(settings.forcerun)

    @property
    def is_training_excluded(self) -> bool:
        settings = self._workflow.dag_settings
        return "train" in settings.omit_from or set(settings.until) == {"measure"}

    @property
    def is_partial(self) -> bool:
        """Whether --until or --omit-from may stop the command before it reaches its targets."""
        settings = self._workflow.dag_settings
        return bool(settings.until or settings.omit_from)

    def get_finished_job_fraction(self) -> float:
        """Return the fraction of this command's jobs that have finished."""
        return min(1.0, self._workflow.scheduler.finished_jobs / max(1, len(self._workflow.dag)))

    def force_output(self, path: Path) -> None:
        """Have the effect of `--forcerun path`."""
        self._workflow.dag.forcefiles.add(str(path))

    def remove_local_rate_limit(self) -> None:
        """Remove the limit on job submissions per second, unless the jobs go to a cluster.

        With a limit, each finished job starts a timer that reruns the scheduler once per second
        for as long as jobs are waiting. After a hundred jobs, those timers occupy a core.
        """
        if not self._workflow.non_local_exec:
            self._workflow.scheduler.job_rate_limiter = None

    def require_checkpoint(self, rule: str, **wildcards: str) -> None:
        """Raise IncompleteCheckpointException unless this job of the checkpoint has finished."""
        getattr(self._workflow.globals["checkpoints"], rule).get(**wildcards)

    def get_recorded_mtime(self, path: Path) -> float | None:
        """Return the modification time that `path` had when its job last finished, if recorded."""
        record = self._workflow.persistence.metadata(IOFile(str(path)))
        return None if record is None else record.endtime
