"""The numbers and comparisons in the prose about the published runs agree with those runs."""

import math
import re
from collections import Counter
from functools import partial
from statistics import fmean

import pytest

from pgbench.experiments.schema import load_builtin_experiment, read_experiment
from pgbench.reporting import papers, verdicts
from pgbench.reporting.measures import compute_measure
from pgbench.reporting.rendering import load_renderer
from pgbench.reporting.results_page import (
    PAGE_PATH,
    load_external_returns,
    load_published_results,
    load_stand_in_runs,
)
from pgbench.reporting.statistics import compute_welch_interval
from pgbench.runs.summary import DIAGNOSTIC_POINTS, FIRST_UPDATE_COUNT
from pgbench.utils.paths import EXPERIMENTS_DIRECTORY
from pgbench.verification import golden, published_runs

DEFAULT_CLIPPING = "Clipping, ε = 0.2"
NO_CLIPPING = "No clipping or penalty"
GAIT_SPEED = 0.5


def assert_in_page(page_name, text):
    prose = " ".join((PAGE_PATH.parent / page_name).read_text().replace("−", "-").split())
    is_documented = text in prose  # Keeps the whole page out of the failure message.
    assert is_documented, f"docs/{page_name} does not say {text!r}"


assert_documented = partial(assert_in_page, "results.md")
assert_in_verification_page = partial(assert_in_page, "published-runs.md")


def get_runs(experiment, label, task=None):
    runs = load_published_results()[experiment].runs
    runs = runs[runs["label"] == label]
    return runs[runs["task"] == task] if task else runs


def get_scores(experiment, label, task=None):
    return get_runs(experiment, label, task)["final_score"]


def compute_means(experiment, measure="return"):
    """Return the mean of `measure`, with a row per method label and a column per task."""
    results = load_published_results()[experiment]
    runs = results.runs.assign(value=compute_measure(results, measure))
    return runs.pivot_table("value", "label", "task")


def compute_verdicts(experiment):
    return verdicts.build_table(load_published_results()[experiment]).data


def compute_agreements(experiment):
    """Return the agreement of each curve with the paper's, indexed by method and panel."""
    data = load_renderer("paper_curves").build_table(load_published_results()[experiment]).data
    return data.assign(task=data["task"].str.removesuffix("-v5")).set_index(["method", "task"])


def get_settings(experiment, label):
    return dict(load_builtin_experiment(experiment).runs)[label].settings.model_dump()


def test_findings_on_trpo():
    text_speeds = compute_means("trpo_gymnasium_swimmer", "forward speed").squeeze()
    speeds = compute_means("trpo_swimmer", "forward speed").squeeze()
    for label in ("Single path", "Vine"):
        assert_documented(f"Gymnasium's Swimmer at {text_speeds[label]:.2f} m/s")
        assert_documented(f"swims at {speeds[label]:.2f} m/s as in the paper")
    matches = [*compute_agreements("trpo_cartpole")["matches"]]
    matches += [*compute_agreements("trpo_swimmer")["matches"]]
    assert_documented(f"{sum(matches)} of the {len(matches)} curves on cart-pole and Swimmer")
    assert compute_agreements("trpo_swimmer")["paper_last"].idxmin()[0] == "Natural gradient"


def test_findings_on_ppo():
    scores = compute_means("ppo_comparison", "normalised score").mean(axis=1)
    assert_documented(f"score of {scores['TRPO, corrected']:.2f} against PPO's {scores['PPO']:.2f}")
    seed_count = get_runs("ppo_comparison", "TRPO, corrected")["seed"].nunique()
    for page_name in ("results.md", "../README.md"):
        assert_in_page(page_name, f"and {seed_count} seeds cannot separate")
    assert_documented(f"With {seed_count} seeds, ")
    scores = compute_means("ppo_comparison_annealed", "normalised score").mean(axis=1)
    assert_documented(f"PPO leads by {scores['PPO']:.2f} to {scores['TRPO']:.2f}.")
    assert_documented(f"at most {papers.MATCH_THRESHOLD:.0%} of the range")


def test_findings_on_table_1():
    scores = compute_means("ppo_objectives", "normalised score").mean(axis=1)
    annealed_scores = compute_means("ppo_objectives_annealed", "normalised score").mean(axis=1)
    paper_scores = load_published_results()["ppo_objectives"].methods["paper"]
    assert_documented(
        f"Clipping at ε = 0.2 scores {scores[DEFAULT_CLIPPING]:.2f} "
        f"and the best penalty {scores.filter(like='KL').max():.2f}. "
        f"The unclipped objective scores {scores[NO_CLIPPING]:.2f}, "
        f"where the paper has {paper_scores[NO_CLIPPING]}."
    )
    assert_documented(f"with an annealed one, it scores {annealed_scores[NO_CLIPPING]:.2f}.")
    errors = (scores - paper_scores).abs()
    for page_name in ("results.md", "../README.md"):
        assert_in_page(
            page_name, f"{(errors < 0.1).sum()} of the {len(errors)} rows are within 0.1"
        )
    largest_error = errors.drop(NO_CLIPPING).max()
    assert_documented(f"within {math.ceil(100 * largest_error) / 100} of the paper's score")
    largest_error = (annealed_scores - paper_scores).abs().drop(NO_CLIPPING).max()
    assert_documented(f"within {math.ceil(10 * largest_error) / 10} of the paper's too")


def test_findings_on_the_lecture():
    outcomes = [
        verdict
        for name, results in load_published_results().items()
        if name.startswith("lecture_")
        for verdict in verdicts.build_table(results).data["verdict"]
    ]
    assert_documented(f"{outcomes.count('replicates')} of their {len(outcomes)} claims do.")


def test_effects_of_the_omitted_details():
    returns = compute_means("ppo_comparison")["HalfCheetah-v5"]
    assert_documented(
        f"TRPO ends at {returns['TRPO']:.0f} on HalfCheetah, "
        f"and at {returns['TRPO, corrected']:.0f} with the corrected code"
    )
    assert_documented(f"CEM ends at {returns['CEM']:.0f} on HalfCheetah")
    clipped_return = compute_means("ppo_comparison_annealed").loc["CEM", "HalfCheetah-v5"]
    assert_documented(f"retuned noise it ends at {clipped_return:.0f} |")

    speeds = compute_means("trpo_ablation", "forward speed").map("{:.2f} m/s".format)
    paper_speeds, gymnasium_speeds = speeds["pgbench/TrpoSwimmer-v0"], speeds["Swimmer-v5"]
    speed = paper_speeds["Time baseline"]
    assert_documented(f"reaches {speed} with it, and {paper_speeds['No baseline']} without it")
    assert_documented(f"reaches {speed} and Gymnasium's {gymnasium_speeds['Time baseline']}")


def test_every_curve_that_differs_has_a_cause():
    pattern = r"^\| ([^|]+) \| ([^|]+) \|[^|]+\|[^|]+\| (?:Yes|Partly|No) \|$"
    rows = re.findall(pattern, PAGE_PATH.read_text(), re.M)
    expected = set()
    for experiment in ("ppo_comparison", "trpo_cartpole", "trpo_swimmer", "trpo_locomotion"):
        matches = compute_agreements(experiment)["matches"]
        expected |= set(matches.index[~matches])
    assert {(method, task) for method, tasks in rows for task in tasks.split(", ")} == expected


def test_causes_in_figure_3():
    dated, annealed = map(compute_agreements, ("ppo_comparison", "ppo_comparison_annealed"))
    assert_documented(f"{dated['matches'].sum()} of its {len(dated)} curves [match]")
    assert_documented(f"Only {annealed['matches'].sum()} of its {len(annealed)} curves match")
    assert annealed["matches"][[("PPO", "Walker2d"), ("A2C", "HalfCheetah")]].all()
    assert not annealed["matches"]["TRPO"][["Hopper", "Walker2d"]].any()
    cem_return = compute_means("ppo_comparison").loc["CEM", "Swimmer-v5"]
    assert_documented(f"on Swimmer at {cem_return:.0f}, where the paper's does not learn")
    assert dated["paper_last"]["CEM", "Swimmer"] < 10
    ratios = annealed["agreement"] / dated["agreement"]
    assert_documented(f"{ratios['A2C with a trust region', 'HalfCheetah']:.0%} of the difference")
    for label in ("A2C", "A2C with a trust region"):
        # HalfCheetah's bounds are ±1, so rescaling changes nothing there.
        clipped = get_settings("ppo_comparison", label) | {"clip_actions": True}
        assert get_settings("ppo_comparison_annealed", label) == clipped | {"rescale_actions": True}


def test_unequal_steps_and_tuning():
    def compute_mean_steps(experiment, label, task=None):
        return get_runs(experiment, label, task)["spent"].map(lambda spent: spent["steps"]).mean()

    cart_pole, swimmer, hopper, walker = (
        compute_mean_steps(name, "Vine", task) / compute_mean_steps(name, "Single path", task)
        for name, task in [
            ("trpo_cartpole", None),
            ("trpo_swimmer", None),
            ("trpo_locomotion", "pgbench/TrpoHopper-v0"),
            ("trpo_locomotion", "pgbench/TrpoWalker-v0"),
        ]
    )
    assert_documented(
        f"{cart_pole:.1f} times single path's steps on cart-pole, "
        f"{swimmer:.1f} times on Swimmer, {hopper:.1f} times on Hopper "
        f"and {walker:.1f} times on Walker."
    )
    paper_steps = 200 * 1_000_000
    reduced_steps = compute_mean_steps("trpo_gymnasium_locomotion", "Single path")
    assert paper_steps / reduced_steps == pytest.approx(40, abs=2)

    def count_trials(name):
        runs = read_experiment(EXPERIMENTS_DIRECTORY / "tuning" / f"{name}.yaml").runs
        return Counter({label: run.algorithm for label, run in runs}.values())

    for count in count_trials("tune_comparison").values():
        assert_documented(f"Each other method had {count} short trials")
    for count in count_trials("tune_defaults").values():
        assert_documented(f"Equal: {count} trials each")
    counts = count_trials("tune_cartpole")
    assert_documented(
        f"{counts['natural-gradient']} candidates and max KL their {counts['trpo-max-kl']}."
    )


def test_unclipped_ppo():
    results = load_published_results()["ppo_objectives"]
    returns = get_scores("ppo_objectives", NO_CLIPPING, "HalfCheetah-v5")
    higher_count = (returns > results.random_scores["HalfCheetah-v5"]).sum()
    assert_documented(f"| {higher_count} of {len(returns)} seeds end above it |")

    means = compute_means("ppo_objectives", "normalised score")
    assert list(means.columns[means.loc[NO_CLIPPING] < 0]) == ["Reacher-v5"]
    reacher_runs = get_runs("ppo_objectives", NO_CLIPPING, "Reacher-v5")
    run_scores = compute_measure(results, "normalised score")
    scores = run_scores[reacher_runs.index]
    assert_documented(f"its seeds range from {scores.max():.1f} to {scores.min():.1f} |")

    swimmer_runs = results.runs[results.runs["task"] == "Swimmer-v5"]
    best_run = swimmer_runs.loc[swimmer_runs["final_score"].idxmax()]
    assert best_run["label"] == NO_CLIPPING
    assert run_scores[best_run.name] == pytest.approx(1)
    assert_documented(
        f"reaches {best_run['final_score']:.0f} on Swimmer and sets that task's scale, "
        f"so no row scores above {math.ceil(100 * means['Swimmer-v5'].max()) / 100} there"
    )


def test_annealing_prevents_the_collapse_without_clipping():
    assert (compute_means("ppo_objectives_annealed", "normalised score").loc[NO_CLIPPING] > 0).all()
    annealed_settings = get_settings("ppo_objectives", NO_CLIPPING) | {"anneal": True}
    assert get_settings("ppo_objectives_annealed", NO_CLIPPING) == annealed_settings
    runs = get_runs("ppo_objectives", NO_CLIPPING)
    final_kl = runs["diagnostics"].map(lambda diagnostics: diagnostics["kl"][-1])
    task_count = (final_kl.groupby(runs["task"]).median() > 60).sum()
    assert_documented(f"ends above 60 on {task_count} tasks")


def test_clip_ranges_and_penalties():
    scores = compute_means("ppo_objectives", "normalised score").mean(axis=1)
    for label in ("Clipping, ε = 0.1", DEFAULT_CLIPPING):
        assert_documented(f"ε = 0.1 and ε = 0.2 both score {scores[label]:.2f},")
    assert_documented(f"ε = 0.3 scores {scores['Clipping, ε = 0.3']:.2f} |")
    seed_counts = load_published_results()["ppo_objectives"].runs.groupby("label")["seed"].nunique()
    assert_documented(f"The row with ε = 0.2 has {seed_counts[DEFAULT_CLIPPING]} seeds")
    for seed_count in seed_counts.drop(DEFAULT_CLIPPING):
        assert_documented(f"The other rows, and all verdicts, use {seed_count}.")

    assert scores.filter(like="Clipping").min() > scores.filter(like="KL").max()
    paper_scores = load_published_results()["ppo_objectives"].methods["paper"]
    lead, paper_lead = (
        values[DEFAULT_CLIPPING] - values.filter(like="KL").max()
        for values in (scores, paper_scores)
    )
    assert lead < paper_lead


def test_ppo_against_its_baselines():
    means = compute_means("ppo_comparison")
    wins = (means.loc["PPO"] > means).sum(axis=1)
    assert_documented(
        f"vanilla PG on {wins['Vanilla PG, adaptive']} tasks, TRPO on {wins['TRPO']}, "
        f"A2C on {wins['A2C']}, CEM on {wins['CEM']}, "
        f"A2C with a trust region on {wins['A2C with a trust region']} "
        f"and the corrected TRPO on {wins['TRPO, corrected']},"
    )
    outcomes = compute_verdicts("ppo_comparison")
    replicated = outcomes.query("verdict == 'replicates'")["claim"]
    assert [claim for claim in replicated if "almost all" in claim] == [
        "PPO beats CEM on almost all tasks"
    ]
    random_scores = load_published_results()["ppo_comparison"].random_scores
    assert means.loc["CEM", "Reacher-v5"] < random_scores["Reacher-v5"]


def test_the_libraries_defaults():
    means = compute_means("library_defaults").rename(columns=lambda task: task.removesuffix("-v5"))
    references = load_external_returns().query("algorithm == 'PPO'")
    references = references[references["task"].isin(means.columns)].set_index("task")
    cleanrl, openai = (
        references[references["source"].str.startswith(name)] for name in ("CleanRL", "OpenAI")
    )
    assert_documented(
        f"is {means.loc['ppo-cleanrl'].mean():.0f}, "
        f"where its documentation has {cleanrl['mean'].mean():.0f}."
    )
    leads = means.loc["ppo"] - means.drop("ppo")
    assert (leads > 0).all(axis=None)
    assert (leads["HalfCheetah"] > leads.sum(axis=1) / 2).all()

    walker = cleanrl.loc["Walker2d"]
    assert_documented(
        f"Higher: {means.loc['ppo-cleanrl', 'Walker2d']:.0f} against {walker['mean']:.0f} | "
        f"Possibly chance, as the reference has {walker['seeds']:.0f} seeds, "
        f"or the task, which is {walker['task_version']} there"
    )
    assert_documented(
        f"Lower: {means.loc['ppo-sb3'].mean():.0f} against {openai['mean'].mean():.0f},"
    )
    deficits = openai["mean"] - means.loc["ppo-sb3"]
    assert deficits["Walker2d"] > deficits.sum() / 2


def test_the_details_together():
    outcomes = compute_verdicts("implementation_details")
    details_effect, algorithm_effect = outcomes["value"]
    assert_documented(
        f"PPO's score by {details_effect:.2f}, "
        f"and without them PPO leads TRPO by {algorithm_effect:.2f}."
    )
    assert (outcomes["seeds"] == 10).all()
    assert outcomes["low_95"].between(-0.15, 0).all()
    assert outcomes["high_95"].between(0, 0.15).all()
    runs = load_builtin_experiment("implementation_details").runs
    assert all(run.settings.normalise_observations for _, run in runs)


def test_only_annealing_has_a_clear_effect():
    experiment = "implementation_details"
    labels = ("reward scaling", "orthogonal initialisation", "no annealing")
    clear_effects = []
    for task in load_published_results()[experiment].tasks:
        reference = get_scores(experiment, "the paper's PPO", task)
        for label in (*labels, "bootstrap at time limits"):
            terms = [(1, get_scores(experiment, label, task)), (-1, reference)]
            _, low, high = compute_welch_interval(terms)
            if not low <= 0 <= high:
                clear_effects.append((label, task))
    assert clear_effects == [("no annealing", "Walker2d-v5")]


def test_lecture_figures():
    largest_kl = load_published_results()["lecture_sensitivity"].runs.groupby("label")["largest_kl"]
    assert_documented(
        f"40 epochs was {largest_kl.max()['40 epochs']:.2g}, "
        f"while a run with 10 epochs had an update of {largest_kl.max()['usual']:.2g}."
    )
    scores = get_scores("lecture_acrobot", "reinforce")
    assert_documented(f"{(scores < -490).sum()} of its {len(scores)} seeds end within 10 of")
    scores = get_scores("lecture_short_corridor", "α = 2⁻¹²")
    assert_documented(f"{(scores < -900).sum()} of {len(scores)} runs that are stuck")


def test_the_default_algorithms():
    means = compute_means("algorithms")
    assert (means.loc["reinforce-baseline"] > means.loc["reinforce"]).all()
    assert_documented(f"and {len(means.columns)} are published in full.")
    mixed_tasks = ["Ant-v5", "InvertedDoublePendulum-v5", "InvertedPendulum-v5"]
    clear_means = means.drop(columns=mixed_tasks)
    assert (clear_means.loc[["trpo", "ppo"]] > clear_means.loc["reinforce-baseline"]).all(axis=None)
    assert (means.loc["ppo"] > 1.5 * means.loc["trpo"])[mixed_tasks[:2]].all()
    (reference,) = load_external_returns().query("algorithm == 'TRPO' and task == 'Ant'")["mean"]
    assert_documented(f"{means.loc['trpo', 'Ant-v5']:.0f} against {reference:.0f}.")
    runs = load_published_results()["classic_control"].runs
    best_scores = runs[runs["task"] == "MountainCarContinuous-v0"].groupby("label")["final_score"]
    unsolved_labels = {label for label, score in best_scores.max().items() if score < 1}
    assert unsolved_labels == {"ppo", "ppo-kl", "ppo-adaptive-kl"}


def test_trpo_on_the_papers_cart_pole():
    scores = get_scores("trpo_cartpole", "RWR")
    assert_documented(f"RWR solves the task on {(scores > 9500).sum()} of its {len(scores)} seeds")
    assert_documented(f"ends below {math.ceil(scores[scores <= 9500].max() / 1000)} on the others")
    runs = load_published_results()["trpo_cartpole"].runs
    scores = runs.pivot_table("final_score", "seed", "label")
    is_equal = scores["No line search"] == scores["Single path"]
    assert_documented(f"{is_equal.sum()} of {len(is_equal)} seeds end with the same score")


def test_natural_gradient_on_the_papers_swimmer():
    outcomes = compute_verdicts("trpo_swimmer")
    outcome = outcomes.set_index("claim").loc["Natural gradient does well on Swimmer"]
    assert_documented(f"({outcome['verdict']}). Its score is {-outcome['value']:.2f} below")
    paper_rewards = papers.get_paper_curves("pgbench/TrpoSwimmer-v0", "updates", 50).iloc[-1]
    assert paper_rewards.idxmin() == "Natural gradient"


@pytest.mark.parametrize("task", papers.STAND_IN_TASKS)
def test_trpo_on_both_stand_ins(task):
    runs = load_stand_in_runs().query("task == @task").groupby("label")
    assert runs["speed"].min()[["Single path", "Natural gradient"]].min() > GAIT_SPEED
    rewards = runs["reward"].mean()
    baseline_rewards = rewards[["Natural gradient", "CEM", "RWR"]]
    assert rewards["Single path"] > baseline_rewards.max() and baseline_rewards.idxmin() == "CEM"
    assert rewards["Vine"] < rewards[["Natural gradient", "RWR"]].min()
    assert 1 < rewards["Vine"] / rewards["CEM"] < 1.1
    paper_rewards = papers.get_paper_curves(task, "updates", 200).iloc[-1]
    assert paper_rewards.idxmax() == "Vine" and paper_rewards.idxmin() == "CEM"
    methods = ["Single path", "CEM", "RWR"]
    assert (rewards[methods] > paper_rewards[methods]).all()


def test_the_matches_and_verdicts_on_the_stand_ins():
    matches = compute_agreements("trpo_locomotion")["matches"]
    assert_documented(f"Only {matches.sum()} of the {len(matches)} curves match the paper's.")
    outcomes = compute_verdicts("trpo_locomotion")["verdict"]
    assert Counter(outcomes) == {"inconclusive": 4, "does not replicate": 1}


def test_the_line_search_on_the_stand_ins():
    largest_kl = get_runs("trpo_locomotion", "No line search")["largest_kl"].max()
    assert_documented(f"no update has a KL above {math.ceil(1000 * largest_kl) / 1000},")
    runs = get_runs("trpo_locomotion", "Single path")
    update_count = load_published_results()["trpo_locomotion"].amount
    mean_candidates = runs["diagnostics"].map(lambda values: fmean(values["line_search_steps"]))
    rejections = (update_count * (mean_candidates - 1)).round().groupby(runs["task"]).max()
    hopper_count = rejections["pgbench/TrpoHopper-v0"]
    assert_documented(f"shortens at most {hopper_count:.0f} of a run's {update_count} steps.")
    assert rejections["pgbench/TrpoWalker-v0"] == 0


def test_trpo_on_the_hopper_stand_in():
    runs = load_stand_in_runs().query("task == 'pgbench/TrpoHopper-v0'")
    rewards = runs.groupby("label")["reward"]
    assert rewards.min()["Single path"] > rewards.max()[["Natural gradient", "CEM", "RWR"]].max()
    assert_documented(f"range from {rewards.min()['Vine']:.2f} to {rewards.max()['Vine']:.2f}.")


def test_trpo_on_the_walker_stand_in():
    runs = load_stand_in_runs().query("task == 'pgbench/TrpoWalker-v0'")
    rewards = runs.groupby("label")["reward"]
    assert rewards.max()[["Natural gradient", "RWR"]].min() > rewards.median()["Single path"]
    scores = runs.pivot_table("final_score", "seed", "label")
    assert list(scores["No line search"]) == list(scores["Single path"])
    vine = runs.pivot_table(["speed", "final_length"], "label").loc["Vine"]
    assert_documented(
        f"runs at about {vine['speed'] * 1000 / vine['final_length']:.0f} m/s "
        f"and falls after about {vine['final_length'] * 0.01:.0f} s |"
    )


def test_trpo_on_cart_pole():
    scores = get_scores("trpo_gymnasium_cartpole", "Single path")
    assert_documented(
        f"{(scores > 450).sum()} of its {len(scores)} seeds end above 450, "
        f"and {(scores < 200).sum()} end below 200"
    )
    means = compute_means("trpo_gymnasium_cartpole")["CartPole-v1"]
    baseline_means = means[["Natural gradient", "CEM", "CMA", "RWR"]]
    assert baseline_means.min() > means[["Single path", "Vine"]].max()
    assert means["Max KL"] > means["Single path"]
    drawdowns = compute_means("trpo_gymnasium_cartpole", "largest fall")["CartPole-v1"]
    assert drawdowns["No line search"] > drawdowns["Single path"]
    largest_kl = get_runs("trpo_gymnasium_cartpole", "No line search")["largest_kl"]
    assert_documented(f"largest KL averages {largest_kl.mean():.3f}.")


def test_trpo_on_swimmer():
    means = compute_means("trpo_gymnasium_swimmer")["Swimmer-v5"].drop(["CEM", "CMA"])
    assert_documented(f"stalls at a mean return below {math.ceil(means.max())},")


def test_trpo_on_hopper_and_walker():
    experiment = "trpo_gymnasium_locomotion"
    lengths = load_published_results()[experiment].runs.pivot_table("final_length", "label", "task")
    longest = lengths.loc[["Single path", "Vine"]].max(axis=None)
    assert_documented(f"on average within {50 * math.ceil(longest / 50)} steps")
    # Both tasks pay 1 per step for staying upright.
    upright_fractions = lengths.loc["CEM"] / compute_means(experiment).loc["CEM"]
    assert_documented(f"at least {math.floor(100 * upright_fractions.min())}% of its mean return")

    scores = get_scores(experiment, "Natural gradient", "Hopper-v5")
    higher_count = (scores > get_scores(experiment, "Single path", "Hopper-v5").max()).sum()
    assert_documented(f"{higher_count} of its {len(scores)} seeds end above every seed")
    unchecked_scores = get_scores(experiment, "No line search")
    assert list(unchecked_scores) == list(get_scores(experiment, "Single path"))


def test_the_published_versions():
    for results in load_published_results().values():
        for versions in results.runs["versions"]:
            text = "Python {python}, NumPy {numpy} and torch {torch}".format(**versions)
            assert_in_verification_page(text)


def test_the_tolerances_of_verify():
    cases = golden.load_cases()
    algorithm_count = len({case["algorithm"] for case in cases.values()})
    assert_in_verification_page(f"{len(cases)} cases, which cover all {algorithm_count} algorithms")
    assert_in_verification_page(f"relative tolerance of {golden.RELATIVE_TOLERANCE},")
    assert_in_verification_page(
        f"first {FIRST_UPDATE_COUNT} updates match the published ones "
        f"to {published_runs.FIRST_UPDATE_TOLERANCE:.0%}"
    )
    assert_in_verification_page(f"1/{DIAGNOSTIC_POINTS} of the budget")
    assert_in_verification_page(f"within {published_runs.SEED_STD_MULTIPLE} standard deviations")
    floors = published_runs.TOLERANCE_FLOORS
    assert_in_verification_page(f"| Return | {floors['return'][0]:.0%} |")
    assert_in_verification_page(f"| A factor of {math.exp(floors['log KL'][1]):g} |")
    assert_in_verification_page("| Entropy | {:.0%}, plus {} |".format(*floors["entropy"]))
    assert_in_verification_page(f"`search_std` | {floors['search_std'][0]:.0%} |")
