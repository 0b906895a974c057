"""The command line's commands and their options."""

import argparse
from pathlib import Path
from typing import Any

from pgbench import __version__


def _expand_path(text: str) -> Path:
    return Path(text).expanduser()


def _parse_count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a positive integer, not {text!r}")
    return int(text)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m pgbench", description="Replications of the policy-gradient papers."
    )
    parser.add_argument("--version", action="version", version=f"pgbench {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, description: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=description, description=description)

    train = add_command("train", "train one algorithm on one task, over seeds")
    train.add_argument("algorithm", help="such as reinforce, trpo or ppo")
    train.add_argument("task", help="Hopper-v5, module:Name-v0 or 'Pendulum-v1(g=5) | mine:Noisy'")
    train.add_argument("--seeds", default="0", help="3, 0-4 (inclusive) or 0,2,7 (default: 0)")
    budget = train.add_mutually_exclusive_group()
    budget.add_argument("--steps", help="the budget per run (default: 1000000)")
    budget.add_argument("--episodes", help="a budget in episodes instead")
    budget.add_argument("--updates", help="a budget in updates instead")
    train.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        help="settings such as epochs=5, hidden=[32,32] or objective=mine:f; a list is a sweep",
    )
    train.add_argument("--label", help="the method's name in reports (default: its settings)")
    train.add_argument("--cores", default="all", help="the most cores to use (default: all)")
    train.add_argument("--wandb", metavar="MODE", help="offline (default), online or disabled")
    train.add_argument("-n", "--dry-run", action="store_true", help="list the runs and their time")

    commands.add_parser(
        "run",
        help="run the Snakemake pipeline from any directory",
        usage="%(prog)s [TARGET or FILE.yaml] [snakemake's options]",
        description="TARGET is quick, smoke, figures or an experiment's name. "
        "Without one, this is the full replication. It uses all cores unless --cores is given. "
        "--dry-run lists the runs and their time.",
    )
    tune = add_command("tune", "search ranges of settings, and confirm the best on held-out seeds")
    tune.add_argument("file", type=_expand_path, metavar="FILE.yaml", help="see docs/tuning.md")
    tune.add_argument("--cores", type=_parse_count, metavar="N", help="(default: all)")
    tune.add_argument("--profile", metavar="NAME", help="a Snakemake profile, such as slurm")
    tune.add_argument("--jobs", type=_parse_count, metavar="N", help="cluster jobs at a time")
    tune.add_argument("--wandb", metavar="MODE", help="offline (default), online or disabled")
    tune.add_argument("-n", "--dry-run", action="store_true", help="count the runs and their time")

    status = add_command("status", "show which runs are done, running, failed and left")
    report = add_command("report", "write DIR/report.html for a directory of runs")

    evaluate = add_command("evaluate", "score saved policies, and record a video")
    evaluate.add_argument(
        "directory", type=_expand_path, metavar="DIR", help="a run, or a directory of runs"
    )
    evaluate.add_argument("--episodes", type=int, default=10, help="per policy (default: 10)")
    evaluate.add_argument(
        "--deterministic", action="store_true", help="take the most likely action"
    )
    evaluate.add_argument("--seed", type=int, default=0, help="the evaluation seed (default: 0)")
    evaluate.add_argument(
        "--video",
        type=_expand_path,
        metavar="FILE",
        help="record the first episode: .mp4, .webm or .gif",
    )

    import_parser = add_command("import", "read another library's logs, or a CSV file, as runs")
    import_parser.add_argument(
        "path", type=_expand_path, help="a file, or a directory with a subdirectory per seed"
    )
    import_parser.add_argument("--label", required=True, help="the method's name in tables")
    import_parser.add_argument(
        "--task", required=True, help="the task that the runs were trained on"
    )
    import_parser.add_argument("--seed", type=int, help="for a single run whose files have no seed")
    for name, content in (("step", "the steps"), ("return", "the returns"), ("seed", "the seeds")):
        import_parser.add_argument(
            f"--{name}-column", metavar="HEADING", help=f"the column with {content}"
        )

    pull = add_command("pull", "fetch experiments' summaries from Weights & Biases")
    pull.add_argument("project", metavar="ENTITY/PROJECT")

    verify = add_command("verify", "retrain the start of a published run, and compare")
    verify.add_argument("experiment", help="such as classic_control")
    verify.add_argument("method", nargs="?", help="its label (default: the first)")
    verify.add_argument("task", nargs="?", help="(default: the first)")
    verify.add_argument("--seed", type=int, help="(default: the first)")
    verify.add_argument(
        "--whole-run",
        action="store_true",
        help="retrain the whole budget and require identical results",
    )

    publish = add_command("publish", "add finished runs to a clone's experiments/published/")
    publish.add_argument("--replace", action="store_true", help="also replace published runs")

    results_option: dict[str, Any] = {
        "type": _expand_path,
        "default": Path("results"),
        "help": "(default: results)",
    }
    for command in (train, tune, import_parser, pull):
        command.add_argument("--out", metavar="DIR", **results_option)
    for command in (status, report, publish):
        command.add_argument("directory", nargs="?", metavar="DIR", **results_option)
    return parser
