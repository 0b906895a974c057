"""The Snakefile's input functions and hooks.

A summary is either planned by this command, or a source file that is used as it is. Only a planned
summary can cause training, and `figures` plans nothing but published summaries.
"""

import functools
import os
import re
import sys
from pathlib import Path
from typing import Any, NoReturn

from snakemake.ioflags import before_update

from pgbench.errors import InputError, exit_on_input_error, make_unknown_name_error, prefix_errors
from pgbench.experiments import outputs
from pgbench.experiments.summaries import get_summary_path
from pgbench.experiments.targets import Experiments, get_experiment_name, read_targets
from pgbench.pipeline import code_inputs, config
from pgbench.pipeline.launch import make_launch_id
from pgbench.pipeline.lifecycle import Launch, has_pending_uploads
from pgbench.pipeline.name_conflicts import choose_experiment_name
from pgbench.pipeline.planner import JobPlanner, LaunchSettings
from pgbench.pipeline.snakemake_adapter import SnakemakeAdapter
from pgbench.pipeline.snakemake_logging import hide_routine_messages
from pgbench.reporting.summary_file import list_outputs, list_summary_paths, read_summary
from pgbench.runs.loading import TRIALS, find_trial_directories
from pgbench.runs.packing import ResourceEstimate
from pgbench.runs.requests import get_request_path
from pgbench.tracking import resolve_mode
from pgbench.utils.hashing import compute_digest

Wildcards = Any
LAUNCH_VARIABLE = "PGBENCH_LAUNCH_ID"
JOB_RULES = (
    "train",
    "measure",
    "mirror",
    "look",
    "summarize",
    "plot",
    "plot_trpo_figure",
    "tabulate",
    "report",
)
FILE_TARGET_PATTERN = re.compile(
    r"(?P<root>.*/)?(?:(?:figures|tables)/(?P<output_of>[^/]+)/[^/]+"
    r"|summaries/(?P<summary_of>[^/]+)\.json|report\.html)"
)
FORCED_TRAINING_NOTICE = (
    "pgbench: finished runs and measurements are not repeated, because the same identity gives the "
    "same result. To repeat one, delete it from {root}, or choose another directory with "
    "--config results=DIR."
)


class Plan:
    @exit_on_input_error()
    def __init__(self, workflow: Any, config_values: dict[str, Any]) -> None:
        self.snakemake = SnakemakeAdapter(workflow)
        self.targets: dict[str, Experiments] = {"all": {}}
        self.experiment_files: dict[str, Path] = {}
        if not self.snakemake.is_main_process:
            # A job that parses the Snakefile again only follows its job file.
            self.launch_id = os.environ.get(LAUNCH_VARIABLE, "")
            return
        self.launch_id = os.environ[LAUNCH_VARIABLE] = make_launch_id()
        config.configure_job_environment()
        if not self.snakemake.is_verbose:
            hide_routine_messages()
        with prefix_errors("--config"):
            self.options = config.parse_config(config_values, self.snakemake.config_arguments)
            self.wandb_mode = resolve_mode(self.options.wandb)
            self.results = config.normalize_directory(self.options.results)
            if config.contains_braces(self.results):
                raise InputError("results: Snakemake cannot use a path that contains braces")
        directories = Path.cwd(), self.snakemake.find_invocation_directory()
        self.module_directories = tuple(dict.fromkeys(map(str, directories)))
        self._read_targets()

    @property
    def target_names(self) -> list[str]:
        """The names of the target rules. An experiment that is named like a job has only `all`."""
        return [name for name in (*self.targets, "figures") if name not in JOB_RULES]

    # Input functions, in the order of the Snakefile's rules.

    @exit_on_input_error()
    def list_target_inputs(self, target: str) -> list[str]:
        if target == "figures":
            roots = [path.parents[1] for path in self.results.glob("*/summaries/*.json")]
            return [str(root / "report.html") for root in {self.results, *roots}]
        planner = self._planners[self._get_target_root(target)]
        paths = {self.results / "report.html", planner.root / "report.html"}
        paths |= _list_mirror_markers(planner)
        if has_pending_uploads(planner):
            # The uploads finish in a hook, and Snakemake skips its hooks if no job runs.
            self.snakemake.force_output(planner.root / "report.html")
        return sorted(map(str, paths))

    @exit_on_input_error()
    def list_final_mirror_markers(self, target: str) -> list[str]:
        """Return the markers of all mirror jobs, including those that later looks add."""
        if target == "figures":
            return []
        planner = self._planners[self._get_target_root(target)]
        for name in list(planner.pending_looks):
            self._wait_for_looks(planner, name)
        return sorted(map(str, _list_mirror_markers(planner)))

    def get_training_priority(self, wildcards: Wildcards) -> int:
        return self._get_training_resources(wildcards).priority

    def estimate_minutes(self, wildcards: Wildcards) -> int:
        """Return a time limit: three times the estimate, plus time to compile."""
        return 15 + int(3 * self._get_training_resources(wildcards).seconds / 60)

    def estimate_megabytes(self, wildcards: Wildcards) -> int:
        return self._get_training_resources(wildcards).megabytes

    def list_upload_inputs(self, wildcards: Wildcards) -> list[str]:
        planner = self._planners[Path(wildcards.root)]
        if wildcards.job not in planner.training_jobs:
            return []
        return [str(planner.launch_directory.get_marker_path("train", wildcards.job))]

    def list_look_inputs(self, wildcards: Wildcards) -> list[str]:
        return [*map(str, self._planners[Path(wildcards.root)].look_inputs[wildcards.job])]

    @exit_on_input_error()
    def list_summary_inputs(self, wildcards: Wildcards) -> list[str]:
        """Return the manifests of the finished runs, and the markers of the jobs still to run."""
        if not self.snakemake.is_main_process:
            return []
        root, name = Path(wildcards.root), wildcards.experiment
        path = get_summary_path(root, name)
        if not self._is_planned(root, name):
            raise InputError(f"no experiment of this command writes {path}")
        planner = self._planners[root]
        if planner.summary_jobs[name].is_outdated:
            # Snakemake ignores missing inputs while a job's output exists.
            self.snakemake.force_output(path)
        self._wait_for_looks(planner, name)
        return [*map(str, planner.summary_jobs[name].inputs)]

    def get_figure_inputs(self, wildcards: Wildcards) -> dict[str, Any]:
        return self._get_output_inputs(wildcards, outputs.FIGURE, wildcards.figure)

    @exit_on_input_error()
    def get_trpo_figure_inputs(self, wildcards: Wildcards) -> dict[str, Any]:
        if not self.snakemake.is_main_process:
            return {}
        root = self._parse_root(wildcards.root)
        if not (names := self._list_trpo_experiments(root)):
            experiments = ", ".join(outputs.TRPO_EXPERIMENTS)
            raise InputError(f"{outputs.TRPO_FIGURE} needs the results of two of {experiments}")
        for name in names:
            path = Path(wildcards.root, outputs.FIGURE, f"{outputs.TRPO_FIGURE}.png")
            self._force_if_untracked(path, get_summary_path(root, name))
        return {
            "summaries": [self._get_summary_input(root, name) for name in names],
            "code": [*map(str, code_inputs.list_output_code(outputs.TRPO_FIGURE_OUTPUT))],
        }

    def get_table_inputs(self, wildcards: Wildcards) -> dict[str, Any]:
        return self._get_output_inputs(wildcards, outputs.TABLE, wildcards.table)

    def hash_output_code(self, output_name: str) -> str:
        return code_inputs.hash_code(code_inputs.list_output_code(output_name))

    @exit_on_input_error()
    def list_page_inputs(self, wildcards: Wildcards) -> list[str]:
        """Return every summary in the page's directory, with its figures and tables."""
        if not self.snakemake.is_main_process:
            return []
        root = self._parse_root(wildcards.root)
        self._force_if_untracked(Path(wildcards.root, "report.html"))
        names = self._list_experiments(root)
        paths = []
        for name in names:
            paths += outputs.list_output_files(root, name, self._list_outputs(root, name))
        if self._list_trpo_experiments(root):
            paths.append(root / outputs.FIGURE / f"{outputs.TRPO_FIGURE}.png")
        if root == self.results:  # The page links to a trial once that has a summary.
            paths += [trial / "report.html" for trial in self._list_planned_trials()]
        summaries = [self._get_summary_input(root, name) for name in names]
        return [*map(str, paths), *summaries, *map(_mark_as_source, code_inputs.list_page_code())]

    def hash_page_contents(self, wildcards: Wildcards) -> str:
        """Hash the page's sections, links and code, so that a deleted summary updates the page."""
        if not self.snakemake.is_main_process:
            return ""
        root = self._parse_root(wildcards.root)
        trials = find_trial_directories(root)
        if root == self.results:
            trials += self._list_planned_trials()
        return compute_digest(
            {name: self._list_outputs(root, name) for name in self._list_experiments(root)},
            sorted({trial.name for trial in trials}),
            code_inputs.hash_code(code_inputs.list_page_code()),
        )

    @exit_on_input_error()
    def reject_target(self, target: str) -> NoReturn:
        for file_name in (target, f"{target}.yaml"):
            if file_name.endswith((".yaml", ".yml")) and Path(file_name).exists():
                raise InputError(f"{target!r} is not a target; use --config experiment={file_name}")
        raise make_unknown_name_error("target", target, self.target_names)

    # Hooks.

    @exit_on_input_error()
    def start(self) -> None:
        self.snakemake.remove_local_rate_limit()
        self._launch.start()
        if not self.snakemake.is_training_excluded:
            for planner in self._planners.values():
                if planner.run_sources:
                    print(planner.format_time_estimate(), flush=True)
        is_training = not self.snakemake.is_training_excluded
        self._launch.show_progress(self.snakemake.get_finished_job_fraction, is_training)

    @exit_on_input_error()
    def finish(self) -> None:
        """Finish the uploads and list the unfinished runs. Exit with status 1 if a run failed."""
        self._launch.hide_progress()
        named_targets = [name for name in self.snakemake.requested_targets if name in self.targets]
        is_complete = not self.snakemake.is_partial
        failure_count = self._launch.print_unfinished_runs()
        self._launch.remove_job_files()
        self._launch.finish_uploads(include_reports=is_complete and bool(named_targets))
        if "figures" in self.snakemake.requested_targets:
            named_targets.append("figures")
        if is_complete:
            for root in sorted({self._get_target_root(name) for name in named_targets}):
                print(f"Open {root / 'report.html'}")
        if failure_count:
            raise SystemExit(1)

    def clean_up(self) -> None:
        self._launch.hide_progress()
        self._launch.remove_job_files()

    # Planning.

    def _read_targets(self) -> None:
        if self.options.experiment is None:
            self.targets = read_targets(None)
            return
        path = self.options.experiment.expanduser()
        if not path.exists():
            path = self.snakemake.find_invocation_directory() / path
        name = choose_experiment_name(self.results, path)
        self.experiment_files[name] = path
        with config.prepend_module_directories(self.module_directories):
            self.targets = read_targets(path, name)
        if name != get_experiment_name(path):
            print(
                f"pgbench: another file has stored results as {get_experiment_name(path)!r}, "
                f"so {path} is stored as {name!r}",
                file=sys.stderr,
            )

    @functools.cached_property
    def _launch(self) -> Launch:
        return Launch(self._planners.values(), self.experiment_files)

    @functools.cached_property
    def _planners(self) -> dict[Path, JobPlanner]:
        """The planner of each directory, with the jobs that the requested targets need."""
        settings = LaunchSettings(
            self.launch_id,
            self.snakemake.parallel_jobs,
            self.wandb_mode,
            reuse_published=bool(self.options.reuse),
            module_directories=self.module_directories,
        )
        planners = {self.results: JobPlanner(self.results, {}, None, settings)}
        for trial in TRIALS:
            planners[self.results / trial] = JobPlanner(self.results / trial, {}, trial, settings)
        for target, experiments in self.targets.items():
            planners[self._get_target_root(target)].experiments |= experiments

        # Only the user's experiment file can name modules in the working directory.
        directories = self.module_directories if self.experiment_files else ()
        with config.prepend_module_directories(directories):
            for planner in planners.values():
                if names := self._select_experiments(planner):
                    planner.add_experiments(names)
                    self._print_plan(planner)
        if "figures" in self.snakemake.requested_targets:
            planners[self.results].add_published_summaries()
        return planners

    def _wait_for_looks(self, planner: JobPlanner, name: str) -> None:
        """Plan each look of the experiment `name` once the checkpoint of the previous one is done.

        Until the last is done, this raises the exception that defers the calling input function.
        """
        root = "" if planner.root == Path() else f"{planner.root}/"
        while progress := planner.pending_looks.get(name):
            self.snakemake.require_checkpoint(
                "look", root=root, launch=self.launch_id, job=progress.job_name
            )
            self._launch.start_look(planner, name)

    def _select_experiments(self, planner: JobPlanner) -> list[str]:
        """Return the experiments of `planner` that the requested targets may train."""
        names: list[str] = []
        requested_targets = self.snakemake.requested_targets
        for target in requested_targets:
            if target in self.targets:
                if self._get_target_root(target) == planner.root:
                    names += self.targets[target]
            elif "figures" not in requested_targets:
                names += self._select_for_file(planner, target)
        return list(dict.fromkeys(names))

    def _select_for_file(self, planner: JobPlanner, target: str) -> list[str]:
        match = FILE_TARGET_PATTERN.fullmatch(Path(target).as_posix())
        if not match or config.normalize_directory(Path(match["root"] or "")) != planner.root:
            return []
        name = match["output_of"] or match["summary_of"]
        if name is None:  # A page shows the summaries that exist, and the user's experiment.
            return [name for name in self.experiment_files if name in planner.experiments]
        is_source_file = (
            get_summary_path(planner.root, name).exists()
            and not get_request_path(planner.root, name).exists()
            and not (match["summary_of"] or name in self.experiment_files)
        )  # It was published or pulled, and the experiment has never been started here.
        return [name] if name in planner.experiments and not is_source_file else []

    def _print_plan(self, planner: JobPlanner) -> None:
        if self.snakemake.is_training_forced:
            print(FORCED_TRAINING_NOTICE.format(root=planner.root), file=sys.stderr)
        if self.snakemake.is_dry_run and not self.snakemake.is_training_excluded:
            print(planner.format_run_list(), planner.format_time_estimate(), sep="\n", flush=True)

    def _get_target_root(self, target: str) -> Path:
        return self.results / target if target in TRIALS else self.results

    def _list_planned_trials(self) -> list[Path]:
        planners = self._planners.values()
        return [planner.root for planner in planners if planner.trial and planner.run_sources]

    def _parse_root(self, root_wildcard: str) -> Path:
        root = config.normalize_directory(Path(root_wildcard))
        if self.results not in (root, root.parent):
            raise InputError(
                f"the results directory is {self.results}; use --config results={root}"
            )
        return root

    def _is_planned(self, root: Path, name: str) -> bool:
        return root in self._planners and name in self._planners[root].summary_jobs

    def _list_experiments(self, root: Path) -> list[str]:
        planned_names = self._planners[root].summary_jobs if root in self._planners else {}
        return sorted({*planned_names, *(path.stem for path in list_summary_paths(root))})

    def _list_trpo_experiments(self, root: Path) -> list[str]:
        names = self._list_experiments(root)
        return outputs.select_trpo_experiments({n: self._list_outputs(root, n) for n in names})

    def _list_outputs(self, root: Path, name: str) -> list[str]:
        if self._is_planned(root, name):
            return self._planners[root].summary_jobs[name].output_names
        if not get_summary_path(root, name).exists():
            raise make_unknown_name_error(
                "experiment", name, [*self._list_experiments(root), *self.target_names]
            )
        return _read_output_names(get_summary_path(root, name))

    def _get_summary_input(self, root: Path, name: str) -> str:
        path = get_summary_path(root, name)
        return str(path) if self._is_planned(root, name) else _mark_as_source(path)

    @exit_on_input_error()
    def _get_output_inputs(self, wildcards: Wildcards, kind: str, name: str) -> dict[str, Any]:
        if not self.snakemake.is_main_process:
            return {}
        root, experiment = self._parse_root(wildcards.root), wildcards.experiment
        available_names = [
            output_name
            for output_name in self._list_outputs(root, experiment)
            if kind in outputs.get_output(output_name).kinds
        ]
        if name not in available_names:
            listed_names = ", ".join(available_names) or "none"
            raise InputError(f"{name!r} is not among the {kind} of {experiment}: {listed_names}")
        for suffix in outputs.SUFFIXES[kind]:
            path = Path(wildcards.root, kind, experiment, f"{name}{suffix}")
            self._force_if_untracked(path, get_summary_path(root, experiment))
        return {
            "summary": self._get_summary_input(root, experiment),
            "code": [*map(str, code_inputs.list_output_code(name))],
        }

    def _force_if_untracked(self, path: Path, summary_path: Path | None = None) -> None:
        """Rebuild `path` in the cases that Snakemake's comparison of modification times misses.

        The file was deleted while the page is still current, or it came from elsewhere, or a
        summary with an old modification time was moved into place.
        """
        try:
            modification_time = path.stat().st_mtime
            is_tracked = self.snakemake.get_recorded_mtime(path) == modification_time and (
                summary_path is None or summary_path.stat().st_ctime <= modification_time
            )
        except FileNotFoundError:
            is_tracked = False
        if not is_tracked:
            self.snakemake.force_output(path)

    def _get_training_resources(self, wildcards: Wildcards) -> ResourceEstimate:
        if not self.snakemake.is_main_process:
            return ResourceEstimate(0, 0)  # A cluster job has been given its resources.
        return self._planners[Path(wildcards.root)].training_jobs[wildcards.job].resources


def _list_mirror_markers(planner: JobPlanner) -> set[Path]:
    return {planner.launch_directory.get_marker_path("mirror", job) for job in planner.upload_jobs}


def _mark_as_source(path: Path) -> str:
    """Return `path` as an input for which Snakemake does not look for a producing job."""
    return before_update(str(path))


@functools.cache
def _read_output_names(summary_path: Path) -> list[str]:
    return list_outputs(read_summary(summary_path))
