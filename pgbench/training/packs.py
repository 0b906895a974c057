"""Trains packs of runs into their directories, with locks and checkpoints."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from time import monotonic

from pgbench.compilation import kernels
from pgbench.compilation.errors import CompilerUnavailableError, print_uncompiled_reason
from pgbench.environments.base import NotRestorableError
from pgbench.plugins.signatures import POLICY_KINDS, get_plugins
from pgbench.runs.provenance import get_provenance
from pgbench.runs.records import Provenance
from pgbench.runs.spec import RunSpec
from pgbench.runs.store import RunDirectory
from pgbench.training.loop import TrainingLoop, measure_time
from pgbench.training.trainer import RunTrainer
from pgbench.utils import process, user_code

type ProgressCallback = Callable[[float], object]
"""Takes the fraction of the work that is done."""
DEFAULT_CHECKPOINT_SECONDS = 30


def train_packs(
    packs: Sequence[Sequence[RunSpec]], root: Path, report_progress: ProgressCallback
) -> None:
    run_count, done_count = sum(map(len, packs)), 0
    for pack in packs:

        def report_pack_progress(fraction: float) -> None:
            report_progress((done_count + fraction * len(pack)) / run_count)  # noqa: B023

        train_pack(pack, root, report_pack_progress)
        done_count += len(pack)


def train_pack(
    pack: Sequence[RunSpec], root: Path, report_progress: ProgressCallback = lambda fraction: None
) -> None:
    """Train the runs of `pack` that are not done, each from its checkpoint if it has one."""
    get_provenance()  # Cached from now on, since the checkout may change during training.
    directories = [RunDirectory(root, run) for run in pack]
    with ExitStack() as stack:
        # Locking in one order lets two commands with common runs wait without deadlock.
        for directory in sorted(directories, key=lambda directory: directory.path):
            stack.enter_context(directory.lock())
        # A policy's plug-in acts for the whole pack, so its errors cannot fail one run alone.
        if dict(get_plugins(pack[0].settings)).keys() & POLICY_KINDS:
            stack.enter_context(user_code.wrap_user_errors())
        pending = [directory for directory in directories if not directory.is_done]
        compiled = [directory for directory in pending if _should_compile(directory)]
        fallback_reasons = _train_runs(compiled, True, {}, report_progress)
        for reason in fallback_reasons.values():
            print_uncompiled_reason(reason)
        uncompiled = [d for d in pending if d not in compiled or d in fallback_reasons]
        _train_runs(uncompiled, False, fallback_reasons, report_progress)


def _should_compile(directory: RunDirectory) -> bool:
    """The two modes round differently, so a run keeps the mode that it started with."""
    checkpoint = directory.load_checkpoint()
    return directory.run.should_compile and (not checkpoint or checkpoint["compiled"])


def _train_runs(
    directories: list[RunDirectory],
    is_compiled: bool,
    uncompiled_reasons: dict[RunDirectory, str],
    report_progress: ProgressCallback,
) -> dict[RunDirectory, str]:
    """Train the runs together. Return those that lack a kernel, each with the reason."""
    if not directories:
        return {}
    try:
        loop = TrainingLoop([directory.run for directory in directories], is_compiled)
    except CompilerUnavailableError as error:
        return dict.fromkeys(directories, str(error))

    fallback_reasons = {}
    interval = process.read_seconds_variable(
        "PGBENCH_CHECKPOINT_SECONDS", DEFAULT_CHECKPOINT_SECONDS
    )
    with loop:
        with measure_time("start", loop.trainers):
            provenances = [*map(_resume_run, loop.trainers, directories, strict=True)]
        checkpoint_time = monotonic() + interval
        while loop.collector.active_indices:
            if (trainer := loop.step(checkpoint_time)) and trainer.progress == 1:
                close_error = loop.collector.stop_run(trainer.index)
                trainer.error = trainer.error or close_error
                directory = directories[trainer.index]
                if isinstance(trainer.error, CompilerUnavailableError):
                    fallback_reasons[directory] = str(trainer.error)
                else:
                    reason = uncompiled_reasons.get(directory)
                    store_run(trainer, directory, provenances[trainer.index], reason)
            if monotonic() >= checkpoint_time:
                for trainer in loop.active_trainers:
                    if not loop.collector.can_checkpoint(trainer.index):
                        continue
                    with measure_time("storing", [trainer]):
                        checkpoint = trainer.state_dict()
                        checkpoint["provenances"] = provenances[trainer.index]
                        directories[trainer.index].save_checkpoint(checkpoint)
                checkpoint_time = monotonic() + interval
            report_progress(sum(trainer.progress for trainer in loop.trainers) / len(directories))
    return fallback_reasons


def _resume_run(trainer: RunTrainer, directory: RunDirectory) -> list[Provenance]:
    """Load the run's checkpoint, if it has one. Return every provenance that the run has had."""
    provenance = get_provenance()
    if not (checkpoint := directory.load_checkpoint()):
        return [provenance]
    try:
        if checkpoint["compiled"] != trainer.is_compiled:
            raise NotRestorableError("the kernels that it started with are unavailable")
        trainer.load_state_dict(checkpoint)
    except NotRestorableError as error:
        print(f"pgbench: {trainer.run} starts again from its seed: {error}", file=sys.stderr)
        trainer.restart()
        return [provenance]
    return [*(other for other in checkpoint["provenances"] if other != provenance), provenance]


def store_run(
    trainer: RunTrainer,
    directory: RunDirectory,
    provenances: list[Provenance],
    uncompiled_reason: str | None = None,
) -> None:
    """Write the run's manifest, tables and policy."""
    outcome = trainer.get_outcome()
    if uncompiled_reason:
        outcome["uncompiled_reason"] = uncompiled_reason
    if trainer.is_compiled:  # Cached kernels may come from another compiler than this machine's.
        provenances[-1] = provenances[-1].copy()
        provenances[-1]["compiler"] = "; ".join(sorted(kernels.compiler_versions))
    directory.write_results(
        outcome, provenances, trainer.metrics.to_tables(), trainer.export_policy()
    )
