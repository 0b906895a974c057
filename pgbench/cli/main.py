"""python -m pgbench. The commands are imported lazily, so that --help is instant."""

import argparse
import sys
from pathlib import Path

from pgbench.cli.parser import build_parser
from pgbench.cli.pipeline import run_pipeline
from pgbench.errors import exit_on_input_error
from pgbench.utils import process
from pgbench.utils.scope import refuse_unsupported_feature
lazy from pgbench import import_runs, report
lazy from pgbench.cli.evaluate import run_evaluate_command
lazy from pgbench.cli.train import run_train_command
lazy from pgbench.cli.tune import run_tune_command
lazy from pgbench.experiments.publishing import publish_results
lazy from pgbench.runs.status import format_status, get_status
lazy from pgbench.tracking.pull import pull_summaries
lazy from pgbench.verification.published_runs import verify_run

TRAINING_COMMANDS = ("train", "tune")
USER_CODE_COMMANDS = (*TRAINING_COMMANDS, "evaluate", "import")
"""These import a user's modules from the working directory, with precedence only for training."""


def run_command(options: argparse.Namespace) -> None:
    match options.command:
        case "train":
            run_train_command(options)
        case "tune":
            run_tune_command(options)
        case "status":
            print(format_status(get_status(options.directory)))
        case "report":
            print(f"Open {report(options.directory)}")
        case "evaluate":
            run_evaluate_command(options)
        case "import":
            import_runs(
                options.path,
                options.label,
                options.task,
                options.out,
                options.seed,
                step_column=options.step_column,
                return_column=options.return_column,
                seed_column=options.seed_column,
            )
        case "pull":
            pull_summaries(options.project, options.out)
            print("Plot them with: python -m pgbench report")
        case "publish":
            publish_results(options.directory, options.replace)
        case "verify":
            if not verify_run(
                options.experiment, options.method, options.task, options.seed, options.whole_run
            ):
                raise SystemExit(1)


def main() -> None:
    parser = build_parser()
    options, other_arguments = parser.parse_known_args()
    if options.command == "run":
        run_pipeline(other_arguments)
    if other_arguments:
        with exit_on_input_error():
            refuse_unsupported_feature(" ".join(other_arguments))
        parser.error(f"unrecognized arguments: {' '.join(other_arguments)}")
    if options.command in USER_CODE_COMMANDS:
        index = 0 if options.command in TRAINING_COMMANDS else len(sys.path)
        sys.path.insert(index, str(Path.cwd()))
    process.configure_process()
    with exit_on_input_error():
        run_command(options)
