"""Importing CSV files: their syntax, their columns, and the layouts of other tools."""

import json

import pytest

from import_helpers import format_table, import_episodes, import_rows, import_score, write_files
from pgbench import InputError

PLAIN_TABLE = "seed,step,return\n3,500,-1.5\n3,2000,1234.25\n7,1000,8\n"
LENGTHS = [20, 400, 390, 410, 30, 25, 35, 30]
STEPS = [1000, 2000, 3000, 4000]


def format_wandb_export(step_heading, run_names, rows):
    """Return a chart's export; each row has a step and then a return, or "", per run."""
    metrics = [f"{name} - charts/episodic_return" for name in run_names]
    headings = [step_heading, *(m + suffix for m in metrics for suffix in ("", "__MIN", "__MAX"))]
    cells = [[step, *(value for value in returns for _ in range(3))] for step, *returns in rows]
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in [headings, *cells])


@pytest.mark.parametrize(
    "text",
    [
        PLAIN_TABLE,
        "\ufeff" + PLAIN_TABLE.replace("\n", "\r\n"),
        PLAIN_TABLE.replace(",", "\t").replace("\n", "\r"),
        "sep=;\nSeed;Step;Return;;\n3;500;-1,5;;\n;;;;\n3;2.000;1.234,25;;\n7;1.000;8;;\n",
        "My runs, 2027\n\n,Return (mean), STEP ,seed\n"
        'a,−1.5,500,3\nb,"1,234.25","2,000",3\nc,8,1e3,7',
        "seed;step;return\n3;2 000;1234.25\n7;1000;8\n7;1500;\nseed;step;return\n3.0;500;-1.5\n",
        "env_step,seed_3,seed_7\n500,-1.5,\n1000,,8\n2000,1234.25,\n",
        "_step,global_step,seed,return\n0,500,3,-1.5\n1,2000,3,1234.25\n0,1000,7,8\n",
    ],
)
def test_equivalent_tables_give_the_same_rows(text, tmp_path):
    assert import_rows(tmp_path, text) == [(3, 500, -1.5), (3, 2000, 1234.25), (7, 1000, 8)]


def test_the_decimal_mark_is_chosen_for_the_whole_file(tmp_path):
    rows = [(10 * n, "1.234") for n in range(1, 20_000)] + [(200_000, "0.5")]
    episodes = import_episodes(tmp_path, format_table("step;return", rows, ";"))
    assert set(episodes["episode_return"]) == {1.234, 0.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed,step,score\n0,1,2", "pass --return-column. Headings: 'seed', 'step', 'score'"),
        ("Epoch,return\n0,1", "pass --step-column. Headings: 'Epoch', 'return'"),
        ("step,return,reward\n1,2,3", "'return' and 'reward' could each be the return"),
        ("step,return\n100,12,5", "line 2 has more cells"),
        ("step,return\n100,1\nTotal,1", "line 3: the step 'Total' is not a whole number"),
        ("step,return\n100,nan", "line 2: the return 'nan' is not a number"),
        ("step;return\n100;1.234", "line 2: '1.234' may have decimals or thousands"),
        ("seed,step,return\n0,1,2\n,2,3", "line 3 has no seed"),
        ("step,return\n1,1\n2,1\n3,1\n1,2\n2,2\n3,2", "line 5: the steps start again"),
        ("return,step\n#DIV/0!,1\n3,2", "line 2: the return '#DIV/0!' is not a number"),
        ("step,return (std)\n1,2", "no line has the headings step and return"),
        ("step,return (×100)\n1,2", "no line has the headings step and return"),
        ("algo,seed,step,return\nppo,0,1,9\nsac,1,1,0", "mixes the methods 'ppo' and 'sac'"),
        ("run,step,return\na,1,9\nb,1,0", "mixes the runs .* --seed-column 'run'"),
        ("step,return\n", "has no returns"),
        ("", "no line has the headings step and return"),
        ("env_id,step,return\nHalfCheetah-v4,1000,1", "its task is HalfCheetah-v4"),
        ("gym_id,step,return\nCartPole-v0,1000,1", "its task is CartPole-v0"),
        ("task,step,return\n倒立摆,1000,1", "its task is 倒立摆"),
        ("_step,return\n0,1\n7,2", "'_step' is W&B's row counter"),
        (format_wandb_export("Step", ["run-1"], [(7, 1)]), "'Step' is W&B's row counter"),
        (format_wandb_export("global_step", ["lr: 0.1"], [(7, 1)]), "mean of a W&B group"),
        ("step,return\n0,9\n1,9\n2,9\n3,9\n4,9", "'step' increases by 1.* --step-column"),
        (format_table("steps,reward", zip(LENGTHS, LENGTHS, strict=True)), "may hold episode len"),
        ("steps,reward\n200,-900\n200,-500\n200,-300", "may hold episode lengths"),
        ("episode,steps,reward\n0,90,1\n10,30,1\n20,50,1", "episodes are missing"),
    ],
)
def test_an_ambiguous_table_is_rejected_and_nothing_is_stored(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        import_episodes(tmp_path, text)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("task", ["CartPole-v1", "cartpole", "0"])
def test_a_matching_or_numeric_environment_column_is_accepted(task, tmp_path):
    assert import_rows(tmp_path, f"env,step,return\n{task},1000,5") == [(0, 1000, 5)]


@pytest.mark.parametrize("lengths", [LENGTHS, [20, 50, 500, 500, 500], [20, 30, 70], [200] * 4])
def test_episode_lengths_are_summed_in_file_order(lengths, tmp_path):
    rows = [(index, length, length) for index, length in enumerate(lengths)]
    episodes = import_episodes(tmp_path, format_table("episode,steps,reward", rows))
    assert episodes["episode_return"].tolist() == lengths
    assert episodes["step"].iloc[-1] == sum(lengths)


def test_selecting_a_column_of_lengths_sums_it(tmp_path):
    text = "steps,reward\n90,1\n30,2\n50,3"
    rows = import_rows(tmp_path, text, step_column="steps")
    assert rows == [(0, 90, 1), (0, 120, 2), (0, 170, 3)]


@pytest.mark.parametrize(
    ("heading", "value", "expected_step"),
    [
        ("Steps (×1000)", "2.5", 2500),
        ("steps_k", "3", 3000),
        ("Timesteps (millions)", "0.5", 500_000),
        ("Steps (1e6)", "2", 2_000_000),
        ("steps (x10^3)", "2", 2000),
    ],
)
def test_a_step_heading_with_a_unit_needs_selecting(heading, value, expected_step, tmp_path):
    text = f"{heading},return\n{value},7"
    with pytest.raises(InputError, match="has a unit; pass --step-column") as error:
        import_episodes(tmp_path, text)
    assert heading in str(error.value)
    assert import_rows(tmp_path, text, step_column=heading) == [(0, expected_step, 7)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"return_column": "score"}, "--return-column 'score' matches no heading. Headings: 'ep"),
        ({"seed_column": "step"}, "must be different columns"),
        ({"step_column": "epoch"}, "'epoch' increases by 1"),
    ],
)
def test_an_invalid_selection_is_rejected(options, message, tmp_path):
    text = format_table("epoch,step,return", [(n, 1000 * n, 1) for n in range(1, 6)])
    with pytest.raises(InputError, match=message):
        import_episodes(tmp_path, text, **options)


@pytest.mark.parametrize("heading", ["model", "flavor", "reward_scale", "max_grad_norm"])
@pytest.mark.parametrize("seeds", [(0, 0), (0, 1)])
@pytest.mark.parametrize("episode_count", [1, 3])
def test_a_column_that_separates_methods_is_rejected(heading, seeds, episode_count, tmp_path):
    rows = [
        (value, seed, step, 10 * value)
        for step in STEPS
        for value, seed in zip((1, 5), seeds, strict=True)
        for _ in range(episode_count)
    ]
    with pytest.raises(InputError, match=f"'{heading}' (mixes the methods|is '1.0' and '5.0')"):
        import_episodes(tmp_path, format_table(f"{heading},seed,step,return", rows))


def test_interleaved_models_without_shared_steps_are_rejected(tmp_path):
    rows = [("ab"[n % 2], 700 * n, n) for n in range(1, 9)]
    with pytest.raises(InputError, match="'model' mixes the methods 'b' and 'a'"):
        import_episodes(tmp_path, format_table("model,step,return", rows))


def test_a_seed_column_may_contain_names(tmp_path):
    text = "run,step,return\nrun-4,1000,1\nrun-9,1000,2\nrun-4,2000,3"
    rows = import_rows(tmp_path, text, seed_column="run")
    assert rows == [(4, 1000, 1), (4, 2000, 3), (9, 1000, 2)]


@pytest.mark.parametrize("heading", ["env_index", "env", "worker", "episode"])
def test_parallel_episodes_may_end_at_the_same_step(heading, tmp_path):
    rows = [
        (index, step, step + index, int(step + index > 2001), f"{step / 7 + index:.2f}", 1 / step)
        for step in STEPS
        for index in range(4)
    ]
    text = format_table(f"{heading},step,return,goal,distance,lr", rows)
    assert import_rows(tmp_path, text) == [(0, row[1], row[2]) for row in rows]


@pytest.mark.parametrize(
    ("header", "rows", "expected_score"),
    [
        ("step,return", [(25_000 * n, n) for n in range(1, 21)], 19.5),
        ("step,mean_reward", [(500 * n, min(50 * n, 500)) for n in range(1, 21)], 500),
        ("step,return", [(10_000 * (n // 3), min(n // 3, 5)) for n in range(3, 33)], 5),
        ("Wall time,Step,Value", [(1.7e9 + n, 20 * n, 20.0) for n in range(1, 6)], 20),
        (
            "time/iterations,rollout/ep_rew_mean,rollout/ep_len_mean,time/total_timesteps",
            [(n, 20 * n, 20 * n, 256 * n) for n in range(1, 11)],
            200,
        ),
    ],
)
def test_the_final_score_uses_the_last_tenth_of_the_steps(header, rows, expected_score, tmp_path):
    assert import_score(tmp_path, format_table(header, rows)) == expected_score


def test_an_export_of_another_tensorboard_tag_is_rejected(tmp_path):
    name = "run-PPO_1-tag-train_value_loss.csv"
    write_files(tmp_path, {name: "Wall time,Step,Value\n1,2048,3"})
    with pytest.raises(InputError, match="the exported tag is 'train_value_loss'"):
        import_episodes(tmp_path, tmp_path / name)


@pytest.mark.parametrize(
    "run_names",
    [["run-1", "run-2"], ["CartPole-v1__ppo__1__1799063378", "CartPole-v1__ppo__2__1799063383"]],
)
def test_a_wandb_export_has_a_column_per_run(run_names, tmp_path):
    text = format_wandb_export("global_step", run_names, [(20, 5, ""), (30, "", 6), (40, 7, 8)])
    assert import_rows(tmp_path, text) == [(1, 20, 5), (1, 40, 7), (2, 30, 6), (2, 40, 8)]


def test_wandb_runs_with_unrelated_names_need_selecting(tmp_path):
    text = format_wandb_export("global_step", ["sunny-sea-3", "brave-wave-4"], [(20, 5, 6)])
    with pytest.raises(InputError, match=r"seeds of one method; .* --return-column"):
        import_episodes(tmp_path, text)
    heading = "brave-wave-4 - charts/episodic_return"
    assert import_rows(tmp_path, text, return_column=heading) == [(4, 20, 6)]
    rows = import_rows(tmp_path, text, return_column="* - charts/episodic_return")
    assert rows == [(3, 20, 5), (4, 20, 6)]


@pytest.mark.parametrize(
    "header",
    [
        "env_step,rew,rew:shaded,rew:seed_3_0328_032812-CartPole_v1_ppo/test_rew.csv,"
        "rew:seed_5_0328_032823-CartPole_v1_ppo/test_rew.csv",
        "env_step,reward,reward:shaded,reward:ppo/3/220101-120000/test_reward.csv,"
        "reward:ppo/5/220101-130000/test_reward.csv",
    ],
)
def test_tianshou_table_has_a_column_per_seed(header, tmp_path):
    text = format_table(header, [(0, 15, 5, 10, 20), (30720, 150, 50, 100, 200)])
    assert import_rows(tmp_path, text) == [(3, 0, 10), (3, 30720, 100), (5, 0, 20), (5, 30720, 200)]


def test_spinning_up_directory_uses_its_configuration(tmp_path):
    header = "Epoch\tAverageEpRet\tStdEpRet\tAverageTestEpRet\tEpLen\tTotalEnvInteracts\tTime"

    def write_run(seed, learning_rate):
        rows = [(n, 10.5 * n + seed, 1, 99, 10.5, 4000 * n, 2.5 * n) for n in (1, 2)]
        config = {"seed": seed, "pi_lr": learning_rate, "env_fn": f"<function f at 0x{seed}>"}
        config["logger_kwargs"] = {"output_dir": f"data/ppo_s{seed}"}
        contents = {"progress.txt": format_table(header, rows, "\t")}
        write_files(tmp_path / f"ppo/ppo_s{seed}", contents | {"config.json": json.dumps(config)})

    write_run(0, 3e-4)
    write_run(10, 3e-4)
    rows = import_rows(tmp_path, tmp_path / "ppo")
    assert rows == [(0, 4000, 10.5), (0, 8000, 21), (10, 4000, 20.5), (10, 8000, 31)]
    write_run(20, 1e-3)
    with pytest.raises(InputError, match=r"'pi_lr' is '0\.0003' and '0\.001'"):
        import_episodes(tmp_path, tmp_path / "ppo")


@pytest.mark.parametrize(
    "metrics",
    [
        "episode_reward_max,episode_reward_mean,episode_len_mean,timesteps_total",
        "env_runners/episode_return_max,env_runners/episode_return_mean,"
        "env_runners/episode_len_mean,num_env_steps_sampled_lifetime",
    ],
)
def test_rllib_progress_skips_iterations_without_episodes(metrics, tmp_path):
    header = f"{metrics},training_iteration,trial_id,experiment_id,pid,hist_stats/episode_reward"
    for seed, trial in ((3, "9a1f6"), (4, "c77e0")):
        rows = [
            (99, value, value, 4000 * n, n, trial, f"{trial}{'0' * 27}", seed, '"[1.0, 2.0]"')
            for n, value in enumerate(["nan", 20.5 + seed, 40], 1)
        ]
        config = json.dumps({"env": "CartPole-v1", "seed": seed, "lr": 5e-5})
        contents = {"progress.csv": format_table(header, rows), "params.json": config}
        write_files(tmp_path / f"PPO/PPO_CartPole-v1_{trial}_00000_0_2027-01-01", contents)
    rows = import_rows(tmp_path, tmp_path / "PPO")
    assert rows == [(3, 8000, 23.5), (3, 12_000, 40), (4, 8000, 24.5), (4, 12_000, 40)]
    with pytest.raises(InputError, match="its task is CartPole-v1, not Acrobot-v1"):
        import_episodes(tmp_path, tmp_path / "PPO", task="Acrobot-v1")
