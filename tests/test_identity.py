"""What retrains a run, and what does not."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pytest

from helpers import make_run, try_cli
from pgbench import report
from pgbench.algorithms.ppo import PpoClipSettings
from pgbench.algorithms.registry import ALGORITHMS
from pgbench.core.settings import AddedLater
from pgbench.environments.tasks import inspect_task
from pgbench.errors import InputError
from pgbench.experiments import published
from pgbench.experiments.schema import load_builtin_experiment
from pgbench.inspection.sources import find_source_files
from pgbench.plugins import signatures
from pgbench.runs import identity
from pgbench.runs.spec import RunSpec
from pgbench.utils import paths

USER_FILES = {
    "my_tasks.py": "import gymnasium\nimport os\nmodel = os.path.abspath('model.xml')\n"
    "gymnasium.register('Mine-v0', 'lab.pole:Pole', kwargs={'a': model, 'b': set('abcdef')})\n",
    "model.xml": "<mass>1</mass>",
    "lab/__init__.py": "",
    "lab/pole.py": "import numpy\nfrom gymnasium.envs.classic_control import CartPoleEnv\n"
    "from . import physics\n"
    "class Pole(CartPoleEnv):\n    def __init__(self, a, b):\n        super().__init__()\n"
    "    def later(self):\n        import rewards\n",
    "lab/physics.py": "from .units import METER\n",
    "lab/units.py": "METER = 1\n",
    "rewards.py": "BONUS = 1\n",
    "plots.py": "COLOR = 'red'\n",
}
TOY_ALGORITHM = """
import dataclasses

from pgbench.algorithms import reinforce


def update_toy(agent, batch, settings):
    signs = batch._replace(advantages=batch.advantages.sign())
    return reinforce.update_reinforce(agent, signs, settings)


ALGORITHMS = (dataclasses.replace(reinforce.ALGORITHMS[0], name="toy", update=update_toy),)
"""
PPO_FAMILY = {"ppo", "ppo-noclip", "ppo-kl", "ppo-adaptive-kl", "ppo-cleanrl", "ppo-sb3"}


def write_files(directory, contents):
    for name, text in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def clear_identity_caches():
    for function in (*vars(identity).values(), published.read_records):
        getattr(function, "cache_clear", lambda: None)()


def get_code_hashes():
    clear_identity_caches()
    return {name: identity.get_code_hash(name) for name in ALGORITHMS}


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of the package, which identities hash in place of the real one."""
    ignored = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(paths.PACKAGE_DIRECTORY, tmp_path / "clone/pgbench", ignore=ignored)
    for module in (identity, paths):
        monkeypatch.setattr(module, "PACKAGE_DIRECTORY", copy)
    monkeypatch.setattr(identity, "VERIFIED_HASHES_PATH", copy / "runs/verified_hashes.json")
    clear_identity_caches()
    identity.mark_source_verified()
    yield copy
    clear_identity_caches()


def is_published_run_reusable(algorithm):
    run = dict(load_builtin_experiment("classic_control").runs)[algorithm]
    return published.find_record(run, ["classic_control"]) is not None


def test_identity_follows_the_key():
    runs = [make_run(), make_run(seed=1), make_run(steps=129), make_run(epsilon=0.3)]
    assert len({run.identity for run in runs}) == 4
    assert make_run(epsilon=0.2).identity == runs[0].identity


@pytest.mark.parametrize(
    ("path", "old", "new", "retrained"),
    [
        ("core/optimizers.py", "0.999", "0.99", set(ALGORITHMS)),
        ("environments/classic_control.py", "9.8", "9.81", set(ALGORITHMS)),
        ("training/rollout_buffer.py", "128", "64", set(ALGORITHMS)),
        ("algorithms/ppo.py", "torch.minimum", "torch.maximum", PPO_FAMILY),
        ("algorithms/all_actions.py", ".sum(1)", ".mean(1)", {"all-actions", "trpo-vine"}),
        ("core/optimizers.py", "Gradients and Adam", "Adam and gradients", set()),
        ("core/optimizers.py", "0.9, 0.999", "(0.9,\n 0.999)  # A comment.", set()),
        ("cli/parser.py", "default=10", "default=11", set()),
    ],
)
def test_a_local_edit_retrains_the_algorithms_that_run_it(path, old, new, retrained, package):
    before = get_code_hashes()
    replace_text(package / path, old, new)
    assert {name for name, value in get_code_hashes().items() if value != before[name]} == retrained
    assert is_published_run_reusable("ppo") == ("ppo" not in retrained)


def test_a_verified_refactoring_retrains_nothing(package):
    before = get_code_hashes()
    replace_text(package / "core/optimizers.py", "BETA_1", "FIRST_MOMENT_DECAY")
    assert get_code_hashes() != before
    identity.mark_source_verified()
    assert get_code_hashes() == before
    assert is_published_run_reusable("ppo")


def test_a_new_revision_retrains_and_retires_only_that_algorithm(package, monkeypatch):
    before = get_code_hashes()
    monkeypatch.setitem(ALGORITHMS, "ppo", dataclasses.replace(ALGORITHMS["ppo"], revision=2))
    assert [name for name, value in get_code_hashes().items() if value != before[name]] == ["ppo"]
    algorithms = {run["algorithm"] for run in published.read_records("classic_control").values()}
    assert algorithms & PPO_FAMILY == {"ppo-noclip", "ppo-kl", "ppo-adaptive-kl"}


def test_a_plugin_run_is_retrained_when_a_toolkit_algorithm_changes(monkeypatch):
    def list_identities():
        plugin_run = make_run("ppo", objective="user_plugins:scale_surrogate")
        return [make_run("ppo").identity, plugin_run.identity]

    before = list_identities()
    monkeypatch.setitem(ALGORITHMS, "trpo", dataclasses.replace(ALGORITHMS["trpo"], revision=2))
    assert [old == new for old, new in zip(before, list_identities(), strict=True)] == [True, False]


def test_a_new_algorithm_takes_one_file_and_one_line_and_retrains_nothing(package, tmp_path):
    (package / "algorithms/toy.py").write_text(TOY_ALGORITHM)
    replace_text(package / "algorithms/registry.py", '    "ppo",\n', '    "ppo",\n    "toy",\n')
    (package.parent / "analysis").mkdir()
    script = """
import json, pgbench
from pgbench.algorithms.registry import ALGORITHMS
from pgbench.runs.identity import is_source_verified
runs = pgbench.train("toy", "CartPole-v1", steps=128, horizon=64, wandb="disabled")
assert (pgbench.load_updates(runs)["kl"] > 0).all() and pgbench.plot(runs).axes
print(json.dumps([name for name in ALGORITHMS if not is_source_verified(name)]))
"""
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert json.loads(output.splitlines()[-1]) == ["toy"]


def test_a_setting_added_later_is_in_the_key_only_if_it_changes_the_behavior(monkeypatch):
    class ExtendedSettings(PpoClipSettings):
        strength: Annotated[float, AddedLater(0.0)] = 1.0

    old_run = make_run()
    entry = dataclasses.replace(ALGORITHMS["ppo"], settings_class=ExtendedSettings)
    monkeypatch.setitem(ALGORITHMS, "ppo", entry)
    uncached = signatures.build_settings_model.__wrapped__
    monkeypatch.setattr(signatures, "build_settings_model", uncached)
    assert make_run(strength=0).identity == old_run.identity != make_run().identity
    assert RunSpec.from_key(old_run.key).settings.strength == 0


def test_hashing_a_missing_package_is_an_error():
    with pytest.raises(FileNotFoundError, match="'learning' has no Python files"):
        paths.list_package_sources("core", "learning")


def test_a_users_task_is_all_the_files_that_it_imports(tmp_path, monkeypatch):
    write_files(tmp_path, USER_FILES)
    monkeypatch.syspath_prepend(tmp_path)
    source_paths = find_source_files(["my_tasks", "lab.pole"])
    actual = {path.relative_to(tmp_path).as_posix() for path in source_paths}
    assert actual == set(USER_FILES) - {"plots.py", "model.xml"}


def test_editing_a_users_task_retrains_and_moving_it_does_not(tmp_path):
    def hash_task(directory, **changes):
        write_files(tmp_path / directory, USER_FILES | changes)
        script = "from pgbench.plugins.hashing import *; print(hash_task('my_tasks:Mine-v0'))"
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / directory)

    original = hash_task("original")
    assert original == hash_task("moved")
    assert original != hash_task("new_model", **{"model.xml": "<mass>2</mass>"})
    assert original != hash_task("new_code", **{"lab/units.py": "METER = 2"})


def test_an_error_in_a_users_task_names_its_line(tmp_path, monkeypatch):
    write_files(tmp_path, {"broken_tasks.py": "\n1 / 0\n"})
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"ZeroDivisionError at .*broken_tasks\.py, line 2"):
        inspect_task("broken_tasks:Mine-v0")


def test_opening_results_never_imports_their_task(tmp_path):
    shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "results")
    for path in tmp_path.glob("results/**/*.json"):
        path.write_text(path.read_text().replace("CartPole-v1", "untrusted:Task-v0"))
    write_files(tmp_path, {"untrusted.py": "open('imported', 'w')"})
    script = "import pgbench; assert len(pgbench.load_episodes('results'))"
    script += "; pgbench.status(); pgbench.report(); pgbench.compare('results')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not (tmp_path / "imported").exists()

    summary = tmp_path / "results/summaries/old.json"
    summary.write_text(summary.read_text().replace('"trial"', '"show": ["untrusted"], "trial"'))
    with pytest.raises(InputError, match="unknown figure or table 'untrusted'"):
        report(tmp_path / "results")


@pytest.mark.parametrize("command", ["report", "status"])
def test_reading_results_never_imports_from_the_working_directory(command, tmp_path):
    shutil.copytree(Path(__file__).parent / "format_1", tmp_path, dirs_exist_ok=True)
    modules = ("pandas", "numpy", "json", "argparse", "difflib", "tabulate", "typing", "jinja2")
    write_files(tmp_path, {f"{name}.py": "open('imported', 'w')" for name in modules})
    assert try_cli(command, ".", cwd=tmp_path).returncode == 0
    assert not (tmp_path / "imported").exists()
