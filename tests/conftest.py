import os
from pathlib import Path

import pytest
import torch

torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _configure_subprocesses(monkeypatch):
    """Add the test directory to the PYTHONPATH of subprocesses, and force W&B offline."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    monkeypatch.setenv("WANDB_MODE", "offline")
