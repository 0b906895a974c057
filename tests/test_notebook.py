"""pgbench.train, with plug-ins that exist only in a notebook's cells."""

import importlib
import linecache
import sys
import types

import numpy as np
import pytest
from gymnasium.spaces import Discrete

import pgbench
from pgbench import InputError
from pgbench.plugins.notebook_export import export_definition

CELL = """
import numpy as np
from torch import nn
lazy import torch
lazy from math import tau

WIDTH, ratio = 3, np.ones(2)

def gain(step):
    ratio = step.ratio
    return (ratio * step.advantage).mean()

def objective(step: NeverImported, strength=1.0):
    return strength * torch.mul(gain(step), tau)

class Net(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.layer = nn.Linear(shape[0], WIDTH)

    def forward(self, observations):
        return self.layer(observations)

def use_global_array(step):
    return ratio

import dataclasses, enum, functools, gymnasium

class Move(enum.Enum):
    LEFT, RIGHT = 0, 1

    def get_sign(self):
        return 2 * self.value - 1

@dataclasses.dataclass
class Layout:
    walls: list = dataclasses.field(default_factory=list)
    size: int = 3

    def get_area(self):
        return self.size**2

class Maze(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1), gymnasium.spaces.Discrete(2)
    payoffs = np.array([1, 1])
    _bonus = 0

    @functools.cached_property
    def area(self):
        return Layout().get_area()

    @property
    def sign(self):
        return Move.RIGHT.get_sign()

    def compute_reward(self, action):
        return self.sign * self.payoffs[action] + self._bonus

def compute_area_reward(self, action):
    return self.area
"""


@pytest.fixture
def notebook(monkeypatch):
    """IPython keeps a cell's source in linecache, and its names in a __main__ without a file."""
    module = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setitem(
        linecache.cache, "cell-1", (len(CELL), None, CELL.splitlines(True), "cell-1")
    )
    exec(compile(CELL, "cell-1", "exec"), vars(module))
    return module


def test_a_notebooks_plugins_train_and_load(notebook, tmp_path):
    plugins = {"objective": notebook.objective, "strength": [0.0, 1e-5], "network": notebook.Net}
    options = {"steps": 64, "horizon": 64, "wandb": "disabled", "out": tmp_path}
    runs = pgbench.train("ppo", "CartPole-v1", seeds=range(2), **options, **plugins)
    assert [(pgbench.load_updates(run)["kl"] > 1e-9).item() for run in runs[:2]] == [False, False]
    assert pgbench.load_policy(runs[3]).manifest["settings"]["strength"] == 1e-5
    assert pgbench.status(tmp_path)["state"].tolist() == ["done"] * 4
    with pytest.raises(InputError, match=r"^unknown ppo setting 'epoks'"):
        pgbench.train("ppo", "CartPole-v1", epoks=3, **options)


def test_a_name_changes_with_what_the_definition_uses_and_nothing_else(notebook, tmp_path):
    before = (
        export_definition(notebook.Net, tmp_path),
        export_definition(notebook.objective, tmp_path),
    )
    notebook.WIDTH = 4
    assert export_definition(notebook.Net, tmp_path) != before[0]
    assert export_definition(notebook.objective, tmp_path) == before[1]
    wider_name, notebook.Net.depth = export_definition(notebook.Net, tmp_path), 2
    assert export_definition(notebook.Net, tmp_path) != wider_name
    with pytest.raises(InputError, match="uses ratio, a ndarray of this notebook"):
        export_definition(notebook.use_global_array, tmp_path)
    with pytest.raises(InputError, match="defined at the top level"):
        export_definition(lambda step: 0, tmp_path)


def import_exported(definition, directory):
    module_name, _, name = export_definition(definition, directory).partition(":")
    importlib.invalidate_caches()
    return getattr(importlib.import_module(module_name), name)


def test_a_class_is_exported_with_its_current_attributes(notebook, tmp_path):
    maze = notebook.Maze
    assert import_exported(maze, tmp_path)().compute_reward(1) == 1
    maze.payoffs = np.array([5, 5])
    assert import_exported(maze, tmp_path)().compute_reward(1) == 5
    maze.payoffs[1], maze._bonus = 7, np.float32(0.5)
    assert import_exported(maze, tmp_path)().compute_reward(1) == 7.5
    maze.compute_reward = notebook.compute_area_reward
    assert import_exported(maze, tmp_path)().compute_reward(1) == 9
    del maze.payoffs
    assert not hasattr(import_exported(maze, tmp_path), "payoffs")


@pytest.mark.parametrize(
    ("name", "value"),
    [("action_space", Discrete(3)), ("generator", object()), ("compute_reward", lambda *_: 0)],
)
def test_an_attribute_that_cannot_be_exported_is_named(name, value, notebook, tmp_path):
    setattr(notebook.Maze, name, value)
    with pytest.raises(InputError, match=f"^Maze.{name} is a"):
        export_definition(notebook.Maze, tmp_path)


def test_an_assignment_to_an_imported_class_is_refused(notebook, tmp_path, monkeypatch):
    cell = "from user_envs import Walk\nWalk.total_steps = 0\n"
    monkeypatch.setitem(linecache.cache, "cell-2", (0, None, cell.splitlines(True), "cell-2"))
    exec(cell, vars(notebook))
    with pytest.raises(InputError, match=r"assigns to Walk\.total_steps"):
        pgbench.train("ppo", notebook.Walk, steps=64, wandb="disabled", out=tmp_path)
