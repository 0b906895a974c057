"""Decide which jobs the experiments of one results directory need, from the runs on disk.

This module does not depend on Snakemake. It writes nothing until `JobPlanner.write_jobs`.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pgbench.errors import InputError
from pgbench.experiments import outputs, published
from pgbench.experiments.looks import LabeledRun
from pgbench.experiments.schema import Experiment, list_builtin_experiments
from pgbench.experiments.summaries import (
    Record,
    Source,
    get_summary_path,
    is_published_summary,
    make_summary_spec,
)
from pgbench.experiments.targets import Experiments
from pgbench.measurements import Measurement
from pgbench.pipeline.code_inputs import SUMMARY_CODE, hash_code
from pgbench.pipeline.launch import LaunchDirectory
from pgbench.pipeline.look_progress import LookProgress
from pgbench.pipeline.training_job import encode_packs
from pgbench.reporting.summary_file import list_outputs
from pgbench.runs import forecast
from pgbench.runs.packing import Pack, ResourceEstimate, estimate_resources, make_jobs
from pgbench.runs.spec import RunSpec
from pgbench.runs.store import RunDirectory
from pgbench.tracking import Mode, UploadRequest, is_uploaded, make_upload_request
from pgbench.utils import files
from pgbench.utils.hashing import compute_digest


class LaunchSettings(NamedTuple):
    launch_id: str
    parallel_jobs: int
    wandb_mode: Mode
    reuse_published: bool
    module_directories: tuple[str, ...] = ()
    """Where training and measurement jobs look for the user's modules."""


class TrainingJob(NamedTuple):
    packs: list[Pack]
    resources: ResourceEstimate


@dataclass
class SummaryJob:
    work: Record
    """The content of the job file, which `summary_job.write_summary` reads."""
    output_names: list[str]
    """The figures and tables that are made from the summary."""
    is_outdated: bool
    """Whether the stored summary is missing, or describes other runs or another definition."""
    inputs: list[Path] = field(default_factory=list)
    has_pending_inputs: bool = False
    """Whether `inputs` has the marker of a training or measurement job."""


class JobPlanner:
    def __init__(
        self, root: Path, experiments: Experiments, trial: str | None, settings: LaunchSettings
    ) -> None:
        """Plan for the directory `root`, in which any of `experiments` can store its runs."""
        self.root, self.experiments, self.trial, self.settings = root, experiments, trial, settings
        self.launch_directory = LaunchDirectory(root, settings.launch_id)
        self.training_jobs: dict[str, TrainingJob] = {}
        self.measurement_jobs: dict[str, dict[str, Record]] = defaultdict(dict)
        """For each job, the keys of its measurements by their names."""
        self.upload_jobs: dict[str, list[UploadRequest]] = {}
        """Offline W&B uploads. A job that has the name of a training job waits for that job."""
        self.summary_jobs: dict[str, SummaryJob] = {}
        self.online_uploads: list[UploadRequest] = []
        self.run_sources: dict[str, list[Source]] = {}
        """For each added experiment, the source of each of its runs."""
        self.training_job_names: dict[str, str] = {}
        """For each identity that needs training, the name of its job."""
        self.pending_looks: dict[str, LookProgress] = {}
        """The experiments that may add runs once the inputs of their summary job exist."""
        self.look_inputs: dict[str, list[Path]] = {}
        """For each job of the checkpoint `look`, the files that it waits for."""
        self._planned_identities: set[str] = set()

    def add_experiments(self, names: list[str]) -> None:
        """Plan the training, measurements, uploads and summaries of the experiments `names`."""
        for name in names:
            if self.experiments[name].max_seeds:
                self.pending_looks[name] = LookProgress(name, self.experiments[name])
        self._add_jobs(names)

    def finish_look(self, name: str) -> None:
        """Decide the current look of the experiment `name`, and plan the next if it needs one."""
        progress = self.pending_looks[name]
        progress.advance(self.root, self.summary_jobs[name].work["spec"])
        if progress.open_claims:
            self.experiments[name] = progress.experiment
            self._add_jobs([name])
        else:
            del self.pending_looks[name]

    def _add_jobs(self, names: list[str]) -> None:
        for name in names:
            experiment = self.experiments[name]
            self.run_sources[name] = self._find_run_sources(experiment, experiment.runs)
        new_runs = {
            run.identity: run
            for name in names
            for run in self.list_local_runs(name)
            if run.identity not in self._planned_identities
        }
        self._planned_identities.update(new_runs)
        self._add_training_jobs([*new_runs.values()])
        self._add_uploads([*new_runs.values()])
        for name in names:
            self._add_summary_job(name)
        for name in names:
            if name in self.pending_looks:
                self._add_look_job(name)

    def _add_look_job(self, name: str) -> None:
        """Make the current look wait for its jobs, or decide it now if it has none."""
        progress, summary_job = self.pending_looks[name], self.summary_jobs[name]
        if summary_job.has_pending_inputs:
            self.look_inputs[progress.job_name] = summary_job.inputs
        else:
            self.finish_look(name)

    def add_published_summaries(self) -> None:
        """Plan the published summary of each built-in experiment that has no local runs here."""
        for name in list_builtin_experiments():
            path = get_summary_path(self.root, name)
            has_local_runs = path.exists() and not is_published_summary(files.read_json(path))
            if name in self.summary_jobs or has_local_runs:
                continue
            if summary := published.build_summary(name):
                is_outdated = not path.exists() or path.read_bytes() != files.encode_json(summary)
                work = {"published_summary": summary}
                self.summary_jobs[name] = SummaryJob(work, list_outputs(summary), is_outdated)

    def list_local_runs(self, name: str) -> list[RunSpec]:
        """Return the runs of the experiment `name` for which no published record is used."""
        pairs = zip(self.experiments[name].runs, self.run_sources[name], strict=True)
        return [run for (_, run), source in pairs if isinstance(source, str)]

    def write_jobs(self) -> None:
        """Write one file per job into the launch directory."""
        directory = self.launch_directory
        directory.acquire()
        imports = {"module_directories": self.settings.module_directories}
        for name, job in self.training_jobs.items():
            directory.write_job("train", name, imports | encode_packs(job.packs))
        for name, measurements in self.measurement_jobs.items():
            directory.write_job("measure", name, imports | {"measurements": measurements})
        for name, uploads in self.upload_jobs.items():
            directory.write_job("mirror", name, {"uploads": uploads})
        for name, summary_job in self.summary_jobs.items():
            directory.write_job("summarize", name, summary_job.work)

    def format_run_list(self) -> str:
        """List the runs of each added experiment as published, done or to train."""

        def get_state(run: RunSpec, source: Source) -> str:
            if not isinstance(source, str):
                return "published"
            return "to train" if run.identity in self.training_job_names else "done"

        lines = []
        for name, sources in self.run_sources.items():
            experiment = self.experiments[name]
            pairs = zip(experiment.runs, sources, strict=True)
            runs = [(label, run, get_state(run, source)) for (label, run), source in pairs]
            unit, amount = experiment.budget
            lines += [f"{name}, {amount:,} {unit} per run", forecast.format_run_list(runs)]
        return "\n".join(lines)

    def format_time_estimate(self) -> str:
        """State the cost of the unfinished training jobs, and with pending looks the most."""
        cores = self.settings.parallel_jobs
        jobs = [
            job.packs
            for name, job in self.training_jobs.items()
            if not self.launch_directory.get_marker_path("train", name).exists()
        ]
        lines = [progress.format_status() for progress in self.pending_looks.values()]
        if later_runs := self._list_later_runs():
            all_jobs = jobs + make_jobs(later_runs, cores)
            lines.append(forecast.format_time_estimate(jobs, cores, "To train at least"))
            lines.append(forecast.format_time_estimate(all_jobs, cores, "To train at most"))
        else:
            lines.append(forecast.format_time_estimate(jobs, cores))
        return "\n".join(lines)

    def _list_later_runs(self) -> list[RunSpec]:
        """Return the runs that later looks would train if every open claim stayed open."""
        later_runs = {}
        for progress in self.pending_looks.values():
            runs = progress.list_later_runs()
            sources = self._find_run_sources(progress.experiment, runs)
            for (_, run), source in zip(runs, sources, strict=True):
                if isinstance(source, str) and run.identity not in self._planned_identities:
                    later_runs[run.identity] = run
        return [run for run in later_runs.values() if not RunDirectory(self.root, run).is_done]

    @property
    def _reuses_published(self) -> bool:
        return self.settings.reuse_published and not self.trial

    def _collect_wandb_tags(self) -> dict[RunSpec, list[str]]:
        """Return, for each run, the experiments that upload it to W&B as a run of its own."""
        tags = defaultdict(list)
        for name, experiment in self.experiments.items():
            if not experiment.mirror_curves:
                for _, run in experiment.runs:
                    tags[run].append(name)
        return tags

    def _find_run_sources(self, experiment: Experiment, runs: list[LabeledRun]) -> list[Source]:
        """Return each run's source. A finished local run takes precedence over a published one."""
        reusable_labels = {
            point.label for point in experiment.points if point.baseline or self._reuses_published
        }
        compatible = published.list_compatible_experiments(experiment) if reusable_labels else []
        sources: list[Source] = []
        for label, run in runs:
            record = published.find_record(run, compatible) if label in reusable_labels else None
            if record and not RunDirectory(self.root, run).is_done:
                sources.append(record)
            else:
                sources.append(RunDirectory(Path(), run).path.as_posix())
        return sources

    def _add_training_jobs(self, runs: list[RunSpec]) -> None:
        pending_runs = [run for run in runs if not RunDirectory(self.root, run).is_done]
        for packs in make_jobs(pending_runs, self.settings.parallel_jobs):
            name = f"{files.slugify(packs[0][0].task)}-{len(self.training_jobs)}"
            self.training_jobs[name] = TrainingJob(packs, estimate_resources(packs))
            self.training_job_names |= {run.identity: name for pack in packs for run in pack}

    def _add_uploads(self, runs: list[RunSpec]) -> None:
        mode, tags = self.settings.wandb_mode, self._collect_wandb_tags()
        job_offset = len(self.upload_jobs)  # A later look must not reuse the name of a job.
        for index, run in enumerate(runs):
            run_directory = RunDirectory(self.root, run)
            if is_uploaded(run_directory, mode) or not tags[run]:
                continue
            request = make_upload_request(run_directory, tags[run])
            if mode == "online":
                self.online_uploads.append(request)
            else:
                job_index = index % min(self.settings.parallel_jobs, 8)
                shared_job = f"finished-runs-{job_offset}-{job_index}"
                job = self.training_job_names.get(run.identity, shared_job)
                self.upload_jobs.setdefault(job, []).append(request)

    def _add_summary_job(self, name: str) -> None:
        experiment = self.experiments[name]
        stored_files: list[Path] = []
        markers: set[Path] = set()
        for run in self.list_local_runs(name):
            if job := self.training_job_names.get(run.identity):
                markers.add(self.launch_directory.get_marker_path("train", job))
            else:
                stored_files.append(RunDirectory(self.root, run).manifest)

        measurement_sources: list[Source] = []
        for measurement in experiment.measurements:
            relative_path = f"measurements/{measurement.name}.json"
            record = None
            if (self.root / relative_path).exists():
                stored_files.append(self.root / relative_path)
            elif not (
                self._reuses_published and (record := published.find_record(measurement, [name]))
            ):
                markers.add(self._add_measurement_job(measurement))
            measurement_sources.append(record or relative_path)

        spec = make_summary_spec(name, experiment, self.run_sources[name], measurement_sources)
        spec["trial"] = self.trial
        published_scores = self._find_published_scores(name)
        spec["spec_digest"] = compute_digest(spec, published_scores, hash_code(SUMMARY_CODE))
        output_names = outputs.add_implied_outputs(
            experiment.output_names,
            has_claims=bool(experiment.claims),
            has_random_policy=experiment.normalised_scores,
            has_published_scores=bool(published_scores),
        )
        self.summary_jobs[name] = SummaryJob(
            work={"spec": spec, "published_scores": published_scores},
            output_names=output_names,
            is_outdated=bool(markers) or not self._is_summary_current(name, spec["spec_digest"]),
            inputs=[*stored_files, *sorted(markers)],
            has_pending_inputs=bool(markers),
        )

    def _add_measurement_job(self, measurement: Measurement) -> Path:
        """Plan `measurement` and return its job's marker. Short measurements share one job."""
        is_short = self.trial == "smoke" or measurement.kind == "random_policy"
        job = "short" if is_short else measurement.name
        self.measurement_jobs[job][measurement.name] = measurement.key
        return self.launch_directory.get_marker_path("measure", job)

    def _find_published_scores(self, name: str) -> list[tuple[int, float | None]]:
        """Return the index and the published final score of each local run that has one."""
        if self.trial:
            return []
        pairs = zip(self.experiments[name].runs, self.run_sources[name], strict=True)
        return [
            (index, record["final_score"])
            for index, ((_, run), source) in enumerate(pairs)
            if isinstance(source, str) and (record := published.find_record(run, [name]))
        ]

    def _is_summary_current(self, name: str, spec_digest: str) -> bool:
        try:
            summary = files.read_json(get_summary_path(self.root, name))
        except FileNotFoundError, InputError:
            return False
        return summary.get("spec_digest") == spec_digest and all(
            run["status"] != "failed" for run in summary["runs"]
        )
