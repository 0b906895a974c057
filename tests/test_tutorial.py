"""docs/tutorial.ipynb runs in a real kernel, and its committed outputs show the current source.

To regenerate those outputs, run `python tests/test_tutorial.py`. Then check the notebook's prose
against the new tables and figures.
"""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK_PATH = Path(__file__).parents[1] / "docs/tutorial.ipynb"
STEP_NAMES = ("theorem", "reinforce", "baseline", "trpo", "ppo")
"""The cells of a step have the ids NAME-source, NAME-run and NAME-figure."""
MAX_NOTEBOOK_BYTES = 600_000


class RecordingClient(NotebookClient):
    """Records each cell's printed text, including the text that `clear_output` removes."""

    def __init__(self, **options):
        super().__init__(read_notebook(), record_timing=False, coalesce_streams=True, **options)
        self.printed_text = {cell.id: "" for cell in self.nb.cells}

    def process_message(self, message, cell, cell_index):
        if message["msg_type"] == "stream":
            self.printed_text[cell.id] += message["content"]["text"]
        return super().process_message(message, cell, cell_index)


def read_notebook():
    return nbformat.read(NOTEBOOK_PATH, as_version=4)


def get_outputs(notebook, cell_id):
    (cell,) = (cell for cell in notebook.cells if cell.id == cell_id)
    return cell.outputs


@pytest.fixture(scope="module")
def working_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("tutorial")


@pytest.fixture(scope="module")
def client(working_directory, tmp_path_factory):
    """A client that has executed the notebook on its smoke budget."""
    client = RecordingClient(timeout=300, startup_timeout=300)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("PGBENCH_TUTORIAL_SMOKE", "1")
        monkeypatch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        monkeypatch.delenv("MPLBACKEND", raising=False)  # It would replace the inline backend.
        client.execute(cwd=working_directory)
    return client


@pytest.mark.parametrize("step_name", STEP_NAMES)
def test_each_step_displays_one_figure(client, step_name):
    for notebook in (client.nb, read_notebook()):
        outputs = get_outputs(notebook, f"{step_name}-figure")
        assert sum("image/png" in output.get("data", {}) for output in outputs) == 1


@pytest.mark.parametrize("step_name", STEP_NAMES)
def test_committed_outputs_show_the_current_source(client, step_name):
    expected = client.printed_text[f"{step_name}-source"]
    assert expected.startswith("def ")
    (committed,) = get_outputs(read_notebook(), f"{step_name}-source")
    assert committed.text == expected, "regenerate the outputs: python tests/test_tutorial.py"


def test_training_displays_a_progress_bar_and_erases_it_before_the_scores(client):
    text = "".join(client.printed_text[f"{name}-run"] for name in STEP_NAMES)
    assert re.search(r"\r[\w-]+ on \S+ \|.+\| +\d+%", text)
    assert "\x1b" not in text  # A notebook ignores cursor movements.
    lines = [line.rpartition("\r")[2] for line in text.removesuffix("\n").split("\n")]
    expected_pattern = r"[^|]+, seed 0: [^|]+|Saved under .+"
    assert [line for line in lines if not re.fullmatch(expected_pattern, line)] == []


def test_nothing_is_written_to_the_working_directory(client, working_directory):
    assert list(working_directory.iterdir()) == []


def test_outputs_have_no_warnings_progress_bars_paths_or_timestamps(client):
    for cell in (*client.nb.cells, *read_notebook().cells):
        assert "execution" not in cell.metadata
        for output in cell.get("outputs", []):
            assert output.get("name") != "stderr", output.text
            assert not re.search(r"\r|(?<!\S)/\w+/", output.get("text", "")), cell.id


def test_committed_notebook_is_small_and_was_executed_in_order():
    assert NOTEBOOK_PATH.stat().st_size < MAX_NOTEBOOK_BYTES
    counts = [cell.execution_count for cell in read_notebook().cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))


if __name__ == "__main__":
    nbformat.write(RecordingClient().execute(), NOTEBOOK_PATH)
