"""The real W&B SDK against a fake server on loopback."""

import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from matplotlib.image import imsave

import toy_tasks
from fake_wandb_server import API_KEY, FakeWandbServer
from helpers import make_run, read_rendered_files, run_cli, start_cli, wait_until
from pgbench import load_episodes
from pgbench.errors import InputError
from pgbench.runs.store import RunDirectory
from pgbench.runs.summary import summarize_run
from pgbench.tracking import get_marker_path, is_uploaded, make_upload_request, resolve_mode, sdk
from pgbench.tracking.artifacts import make_artifact_name
from pgbench.tracking.curves import group_seeds
from pgbench.tracking.naming import describe_training_run, shorten_name
from pgbench.tracking.pull import pull_summaries, save_summary
from pgbench.tracking.reports import upload_report
from pgbench.tracking.runs import RunUpload, upload_finished_runs
from pgbench.tracking.uploader import Uploader
from pgbench.training.packs import train_pack
from pgbench.utils import files
from pgbench.utils.hashing import compute_digest

EXPERIMENT_YAML = """\
tasks: CartPole-v1
seeds: 0-1
steps: 128
settings: {horizon: 64}
show: [curves, final_returns]
methods: ppo
"""
RUNS = [make_run(seed=seed, steps=256) for seed in (0, 1)]
FAILED_RUN = make_run(task=toy_tasks.CONNECTION_LOSS, steps=256)
GLOBAL_STEPS = [64, 128, 192, 256]
ABSOLUTE_PATH = r"""["' ]/\w+/"""
ERROR_MESSAGE = "results are saved, but W&B did not"


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A fake server, and a working directory and environment that select it."""
    fake_server = FakeWandbServer()
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    for name, value in fake_server.environment.items():
        monkeypatch.setenv(name, value)
    for kind in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{kind}_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    yield fake_server
    sdk.wandb.teardown()
    fake_server.close()
    assert not fake_server.proxied_requests
    assert not find_files_containing(tmp_path, API_KEY)


@pytest.fixture(scope="module")
def trained_root(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    train_pack(RUNS, directory)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("PGBENCH_CHECKPOINT_SECONDS", "0")
        monkeypatch.setattr(toy_tasks.ConnectionLoss, "steps_left", 150)
        train_pack([FAILED_RUN], directory)
    return directory


@pytest.fixture
def root(trained_root, tmp_path):
    """A results directory with RUNS and FAILED_RUN, none of them uploaded."""
    return shutil.copytree(trained_root, tmp_path / "results")


def find_files_containing(directory, text):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return [path for path in paths if text.encode() in path.read_bytes()]


def make_requests(root, runs):
    return [make_upload_request(RunDirectory(root, run), ["trial"]) for run in runs]


def upload_runs(root, mode="online", runs=RUNS[:1]):
    """Upload `runs` as one command would, which starts with a new SDK session."""
    upload_finished_runs(root, make_requests(root, runs), mode)
    sdk.wandb.teardown()


def upload_summary(root, mode, title, runs=()):
    """Write and upload the summary of the experiment `trial`, with the mean curve of `runs`."""
    summaries = [summarize_run(RunDirectory(root, run).path) | {"label": "ppo"} for run in runs]
    summary = {"title": title, "trial": None, "mirror_curves": True, "runs": summaries}
    files.write_atomically(root / "summaries/trial.json", files.encode_json(summary))
    upload_report(root, ["trial"], mode)


def write_figure_and_table(root):
    files.write_atomically(root / "tables/trial/scores.json", b'{"columns": ["a"], "data": [[1]]}')
    (root / "figures/trial").mkdir(parents=True)
    imsave(root / "figures/trial/curves.png", [[0, 1]])


def list_offline_runs(root):
    return sorted(root.glob("wandb/offline-run-*"))


def sync_runs(directories):
    """Run `wandb sync`."""
    from wandb.cli.cli import sync

    sdk.wandb.teardown()
    sync.main(["--yes", *map(str, directories)], standalone_mode=False)
    sdk.wandb.teardown()


def pull_title():
    pull_summaries("lab/pgbench", Path("pulled"))
    return files.read_json(Path("pulled/summaries/trial.json"))["title"]


def log_run_as_version_0_9(root, config):
    """Write an offline run with a random id, as pgbench 0.9.0 did, and return the id."""
    settings = sdk.wandb.Settings(silent=True, x_disable_meta=True, x_disable_stats=True)
    run = sdk.wandb.init(
        project="pgbench", dir=root, mode="offline", name="old", config=config, settings=settings
    )
    run.finish()
    return run.id


def test_a_run_has_its_history_config_and_default_final_score(server, root):
    upload_runs(root)
    (run_id,) = server.runs
    run_directory = RunDirectory(root, RUNS[0])
    assert server.get_history(run_id, "global_step") == GLOBAL_STEPS
    config = server.get_config(run_id)
    assert (config["env_id"], config["horizon"], config["seed"]) == ("CartPole-v1", 64, 0)
    assert config["exp_name"].startswith("ppo ")
    expected_score = summarize_run(run_directory.path)["final_score"]
    assert server.summaries[run_id]["final_score"] == expected_score
    assert server.exit_codes == {run_id: 0}
    assert is_uploaded(run_directory, "online")
    metadata = json.dumps([server.runs, server.summaries]) + str(list(server.files.values()))
    assert not re.search(ABSOLUTE_PATH, metadata)


def test_exp_name_and_group_identify_one_method(tmp_path):
    def describe_run(source_hashes=None, **arguments):
        (request,) = make_requests(tmp_path, [make_run(**arguments)])
        description = describe_training_run(request | (source_hashes or {}))
        return description.config["exp_name"], shorten_name(description.group)

    assert describe_run(seed=0) == describe_run(seed=1)
    assert describe_run(task="Acrobot-v1")[0] == describe_run()[0]
    assert describe_run(task="Acrobot-v1")[1] != describe_run()[1]
    methods = [
        describe_run(),
        describe_run(epsilon=0.1),
        describe_run(epsilon=0.3),
        describe_run(steps=256),
        describe_run(algorithm="trpo"),
        describe_run({"parts_code": "edited"}),
    ]
    for names in zip(*methods, strict=True):
        assert len(set(names)) == len(methods)


@pytest.mark.parametrize("request_pattern", ["/file_stream", "PUT ", "UpsertBucket"])
def test_a_rejected_run_is_completed_by_the_next_command(request_pattern, server, root, capsys):
    server.faults = {request_pattern: 403}
    upload_runs(root)
    assert ERROR_MESSAGE in capsys.readouterr().err
    assert not is_uploaded(RunDirectory(root, RUNS[0]), "online")

    server.faults = {}
    upload_runs(root)
    (run_id,) = server.runs
    assert server.get_history(run_id, "global_step") == GLOBAL_STEPS
    assert is_uploaded(RunDirectory(root, RUNS[0]), "online")


def test_a_failed_init_keeps_the_id_of_a_partial_upload(server, root):
    for faults in ({"/file_stream": 403}, {"RunResumeStatus": 403}, {}):
        server.faults = faults
        upload_runs(root)
    (run_id,) = server.runs
    assert server.get_history(run_id, "global_step") == GLOBAL_STEPS


@pytest.mark.parametrize("status", [403, 503])
def test_a_failed_init_is_retried_by_the_same_command(status, server, root, monkeypatch):
    monkeypatch.setenv("PGBENCH_WANDB_SECONDS", "3")
    upload = RunUpload(root, *make_requests(root, RUNS[:1]), "online")
    server.faults = {"UpsertBucket": status}
    with pytest.raises(sdk.wandb.Error):
        upload.poll()
    server.faults = {}
    monkeypatch.delenv("PGBENCH_WANDB_SECONDS")
    upload.finish()
    (run_id,) = server.runs
    assert server.get_history(run_id, "global_step") == GLOBAL_STEPS
    assert server.exit_codes == {run_id: 0}


def test_a_request_that_succeeds_on_retry_is_not_an_error(server, root):
    server.faults = {"/file_stream": 503}
    threading.Timer(1.5, server.faults.clear).start()
    upload_runs(root)
    assert is_uploaded(RunDirectory(root, RUNS[0]), "online")


def test_a_deleted_run_is_uploaded_under_a_new_id(server, root, monkeypatch):
    monkeypatch.setenv("PGBENCH_WANDB_SECONDS", "20")
    server.faults = {"/file_stream": 403}
    upload_runs(root)
    server.faults = {}
    server.delete_run(*server.runs)
    Uploader(root, make_requests(root, RUNS[:1]), "online").finish()
    (run_id,) = server.runs
    assert server.get_history(run_id, "global_step") == GLOBAL_STEPS


@pytest.mark.parametrize("sync_first", [True, False])
def test_sync_and_an_online_upload_write_to_the_same_run(sync_first, server, root):
    upload_runs(root, "offline")
    assert not server.runs
    if sync_first:
        sync_runs(list_offline_runs(root))
    upload_runs(root, "online")
    sync_runs(list_offline_runs(root))
    (run_id,) = server.runs
    assert server.get_history(run_id, "global_step") == GLOBAL_STEPS


def test_an_uploaded_run_gets_no_offline_copy(server, root):
    upload_runs(root, "online")
    upload_runs(root, "offline")
    assert is_uploaded(RunDirectory(root, RUNS[0]), "offline")
    assert not list_offline_runs(root)


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_an_exported_run_id_does_not_merge_runs(mode, server, root, monkeypatch):
    monkeypatch.setenv("WANDB_RUN_ID", "exported")
    monkeypatch.setenv("WANDB_RESUME", "must")
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep")
    upload_finished_runs(root, make_requests(root, RUNS), mode)
    upload_summary(root, mode, "A")
    if mode == "offline":
        sync_runs(list_offline_runs(root))
    assert server.get_run_names() == ["ppo seed 0 CartPole-v1", "ppo seed 1 CartPole-v1", "report"]
    assert "exported" not in server.runs


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_a_failed_run_is_failed_in_wandb_until_a_retry_finishes(mode, server, root):
    def upload_and_sync():
        upload_runs(root, mode, [FAILED_RUN])
        if mode == "offline":
            sync_runs(list_offline_runs(root))

    upload_and_sync()
    (run_id,) = server.runs
    assert server.exit_codes == {run_id: 1}
    train_pack([FAILED_RUN], root)
    upload_and_sync()
    assert server.exit_codes == {run_id: 0}
    assert server.get_history(run_id, "global_step") == GLOBAL_STEPS


def test_an_unsynced_failure_is_superseded_by_its_retry(server, root):
    upload_runs(root, "offline", [FAILED_RUN])
    train_pack([FAILED_RUN], root)
    upload_runs(root, "offline", [FAILED_RUN])
    sync_runs(list_offline_runs(root))
    (run_id,) = server.runs
    assert server.exit_codes == {run_id: 0}
    assert server.get_history(run_id, "global_step") == GLOBAL_STEPS


def test_a_run_that_fails_before_its_first_update_is_failed_in_wandb(server, tmp_path, monkeypatch):
    monkeypatch.setattr(toy_tasks.ConnectionLoss, "steps_left", 3)
    train_pack([FAILED_RUN], tmp_path)
    upload_runs(tmp_path, runs=[FAILED_RUN])
    assert list(server.exit_codes.values()) == [1]
    assert get_marker_path(RunDirectory(tmp_path, FAILED_RUN).path, "online").exists()


def test_the_users_tags_group_and_project_are_honored(server, root, monkeypatch):
    monkeypatch.setenv("WANDB_TAGS", "first,second")
    monkeypatch.setenv("WANDB_RUN_GROUP", "ablation")
    files.write_atomically(Path("wandb/settings"), b"[default]\nentity = lab\nproject = thesis\n")
    upload_runs(root)
    (run,) = server.runs.values()
    assert run["tags"] == ["trial", "first", "second"]
    assert (run["groupName"], run["project"]) == ("ablation", "thesis")


def test_the_mode_comes_from_the_option_then_the_environment_then_the_file(server, monkeypatch):
    assert resolve_mode(None) == "offline"
    files.write_atomically(Path("wandb/settings"), b"[default]\nmode = disabled\n")
    assert resolve_mode(None) == "disabled"
    monkeypatch.setenv("WANDB_MODE", "dryrun")
    assert resolve_mode(None) == "offline"
    assert resolve_mode("online") == "online"
    with pytest.raises(InputError, match="the nearest is 'online'"):
        resolve_mode("onlin")


def test_each_project_has_its_own_marker(server, tmp_path, monkeypatch):
    marker_paths = {get_marker_path(tmp_path, "online")}
    files.write_atomically(Path("wandb/settings"), b"[default]\nproject = thesis\n")
    marker_paths.add(get_marker_path(tmp_path, "online"))
    monkeypatch.setenv("WANDB_PROJECT", "team")
    marker_paths.add(get_marker_path(tmp_path, "online"))
    assert len(marker_paths) == 3


def test_markers_of_version_0_9_prevent_uploads(server, root):
    destination = f"online-{compute_digest([server.url, None, None])[:8]}"
    files.write_atomically(Path("wandb/settings"), b"[default]\nentity = lab\n")
    (RunDirectory(root, RUNS[0]).path / f".mirrored-{destination}").touch()
    files.write_atomically(root / "summaries/trial.json", b"{}")
    summary_hash = files.hash_file(root / "summaries/trial.json")
    files.write_atomically(root / f"wandb/.sent-{destination}-trial", summary_hash)
    upload_runs(root)
    upload_report(root, ["trial"], "online")
    assert not server.runs

    (RunDirectory(root, RUNS[1]).path / ".wandb-id").write_text("interrupted")
    upload_runs(root, runs=RUNS)
    assert list(server.runs) == ["interrupted"]


def test_runs_and_curves_that_version_0_9_logged_keep_their_ids(server, root):
    common_config = RUNS[0].key["settings"] | {"task": "CartPole-v1"}
    expected_ids = {
        log_run_as_version_0_9(root, common_config | {"identity": RUNS[0].identity}),
        log_run_as_version_0_9(root, common_config | {"seeds": [0, 1], "label": "ppo"}),
    }
    log_run_as_version_0_9(root, common_config | {"identity": RUNS[1].identity})
    log_run_as_version_0_9(root, common_config | {"seeds": [0], "label": "ppo"})
    (RunDirectory(root, RUNS[0]).path / ".mirrored-offline").touch()
    upload_runs(root)
    upload_summary(root, "online", "A", RUNS)
    assert {name for name, run in server.runs.items() if "groupName" in run} == expected_ids


def test_offline_files_contain_no_absolute_path_and_sync_after_a_move(server, root, tmp_path):
    write_figure_and_table(root)
    upload_runs(root, "offline")
    upload_summary(root, "offline", "A", RUNS)
    sdk.wandb.teardown()
    for directory in (tmp_path, Path.home(), sys.prefix, tempfile.gettempdir()):
        assert not find_files_containing(root / "wandb", f"{directory}{os.sep}")
    assert not [path for path in root.rglob("*") if path.is_symlink()]

    moved_root = root.rename(tmp_path / "moved")
    sync_runs(list_offline_runs(moved_root))
    assert pull_title() == "A"
    for suffix in (".png", ".table.json"):
        assert [path for path in server.files if path.endswith(suffix)]


@pytest.mark.parametrize(
    "modes", [["online"] * 3, ["offline"] * 3, ["online", "offline", "online"]], ids="-".join
)
def test_pull_gets_a_summary_that_was_changed_and_restored(modes, server, root):
    for mode, title in zip(modes, "ABA", strict=True):
        upload_summary(root, mode, title)
        if mode == "offline":
            sync_runs(list_offline_runs(root))
        assert pull_title() == title


def test_pull_gets_the_newest_summary_whatever_the_order_of_syncing(server, root):
    upload_summary(root, "offline", "old")
    upload_summary(root, "online", "new")
    sync_runs(list_offline_runs(root))
    assert len(server.committed_artifacts) == 2
    assert pull_title() == "new"


@pytest.mark.parametrize("request_pattern", ["/file_stream", r"PUT .*\.png", "CommitArtifact"])
def test_a_rejected_report_is_completed_by_the_next_command(request_pattern, server, root):
    write_figure_and_table(root)
    server.faults = {request_pattern: 403}
    with pytest.raises((sdk.UploadError, ValueError)):
        upload_summary(root, "online", "A")
    assert not list(root.glob("wandb/.sent-*"))

    server.faults = {}
    upload_summary(root, "online", "A")
    assert server.get_run_names() == ["report"]
    assert [path for path in server.files if path.endswith(".png")]
    assert pull_title() == "A"


def test_a_changed_summary_uploads_only_its_changed_mean_curves(server, root):
    upload_summary(root, "online", "A", RUNS)
    upload_summary(root, "online", "B", RUNS)
    upload_summary(root, "online", "B", RUNS[:1])
    curve_names = [name for name in server.get_run_names() if name != "report"]
    assert curve_names == ["ppo mean of 1 CartPole-v1", "ppo mean of 2 CartPole-v1"]


@pytest.mark.parametrize("sync_first", [True, False])
def test_a_mean_curve_is_one_run_in_both_modes(sync_first, server, root):
    upload_summary(root, "offline", "A", RUNS)
    if sync_first:
        sync_runs(list_offline_runs(root))
    upload_summary(root, "online", "A", RUNS)
    sync_runs(list_offline_runs(root))
    assert server.get_run_names() == ["ppo mean of 2 CartPole-v1", "report"]
    (curve_id,) = (run_id for run_id, run in server.runs.items() if "groupName" in run)
    steps = server.get_history(curve_id, "global_step")
    assert steps == sorted(set(steps))
    assert steps[-1] == 256


def test_published_seeds_are_not_uploaded_as_mean_curves():
    local_run = {"label": "ppo", "task": "X", "status": "finished"}
    published_run = local_run | {"published": True}
    runs = [local_run, published_run, published_run | {"label": "trpo"}]
    assert group_seeds(runs) == [[local_run]]


def test_pulling_an_empty_project_is_an_error(server, tmp_path):
    with pytest.raises(InputError, match="has no summaries"):
        pull_summaries("lab/pgbench", tmp_path)


def test_a_pulled_summary_is_backed_up_and_stays_in_its_directory(tmp_path):
    download_path, results = tmp_path / "download", tmp_path / "results"
    files.write_atomically(results / "summaries/_up.json", b"local")
    files.write_atomically(download_path, files.encode_json({"trial": None}))
    assert save_summary(download_path, "../up", results) == results / "summaries/_up.json"
    assert [path.read_bytes() for path in results.glob("summaries/replaced/*")] == [b"local"]
    assert save_summary(download_path, "trial.1a2b", results).name == "trial.1a2b.json"
    files.write_atomically(download_path, files.encode_json({"trial": "../.."}))
    with pytest.raises(InputError, match="unknown trial"):
        save_summary(download_path, "name", results)


def test_artifact_names_are_valid_and_distinct():
    experiments = "idée", "idèe", "id_e", "x" * 200, "x" * 201
    names = {make_artifact_name(name, trial) for name in experiments for trial in (None, "smoke")}
    assert len(names) == 10
    assert all(name.isascii() and len(name) <= 128 for name in names)


def test_the_uploader_does_not_select_on_a_pipe(server, root, monkeypatch):
    def reject_pipes(*arguments):
        raise OSError("on Windows, select accepts only sockets")

    monkeypatch.setattr(select, "select", reject_pipes)
    Uploader(root, make_requests(root, RUNS[:1]), "online").finish()
    assert is_uploaded(RunDirectory(root, RUNS[0]), "online")


def test_curves_are_live_and_resume_in_the_same_run_after_a_kill(server, tmp_path, monkeypatch):
    monkeypatch.setenv("PGBENCH_CHECKPOINT_SECONDS", "0")
    command = (
        f"train ppo {toy_tasks.WAITS_FOR_FILE} --steps 320 --set horizon=64 --wandb online".split()
    )
    training = start_cli(*command, cwd=tmp_path)
    try:
        wait_until(lambda: any(list(server.histories.values())))
        assert not list(tmp_path.glob("**/manifest.json"))
    finally:
        os.killpg(training.pid, signal.SIGKILL)
        training.wait()

    (tmp_path / "continue").touch()
    run_cli(*command, cwd=tmp_path)
    (run_id,) = server.runs
    assert server.get_history(run_id, "global_step") == [*GLOBAL_STEPS, 320]
    assert server.get_config(run_id)["horizon"] == 64


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_pulled_summaries_render_the_same_figures(mode, server, tmp_path):
    source_directory, pull_directory = tmp_path / "source", tmp_path / "pull"
    pull_directory.mkdir()
    files.write_atomically(source_directory / "idée.yaml", EXPERIMENT_YAML.encode())
    run_cli("run", "idée.yaml", "--cores", 1, "--config", f"wandb={mode}", cwd=source_directory)
    if mode == "offline":
        assert not server.runs
        offline_runs = list_offline_runs(source_directory / "results")
        subprocess.run([sys.executable, "-m", "wandb", "sync", "--yes", *offline_runs], check=True)
    assert [name.split()[0] for name in server.get_run_names()] == ["ppo", "ppo", "report"]
    assert [path for path in server.files if path.endswith(".png")]

    run_cli("pull", "lab/pgbench", cwd=pull_directory)
    run_cli("report", cwd=pull_directory)
    expected_files = read_rendered_files(source_directory / "results")
    assert len(expected_files) == 7
    assert read_rendered_files(pull_directory / "results") == expected_files


@pytest.mark.parametrize("faults", [{"": 503}, {"": 401}, {"/file_stream|/stored/": "hang"}])
def test_a_server_fault_does_not_fail_training(faults, server, tmp_path, monkeypatch):
    server.faults = faults
    monkeypatch.setenv("PGBENCH_WANDB_SECONDS", "8")
    command = f"train ppo {toy_tasks.CONSTANT} --steps 64 --set horizon=64 --wandb online".split()
    result = run_cli(*command, cwd=tmp_path, timeout=60)
    assert ERROR_MESSAGE in result.stderr
    assert API_KEY not in result.stderr + result.stdout
    assert len(load_episodes(tmp_path)) == 12
    assert not list(tmp_path.glob("**/.mirrored-*"))
