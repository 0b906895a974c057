"""The table of claims, with the estimate, interval and verdict of each."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from pgbench.reporting.decisions import (
    Claim,
    ClaimResult,
    Verdict,
    get_claimed_range,
    get_rule,
    list_baselines,
)
from pgbench.reporting.interval_plot import layout_interval_plot
from pgbench.reporting.results import Results
from pgbench.reporting.sequential import (
    Decision,
    compute_look_alpha,
    decide_claims,
    select_claim_runs,
)
from pgbench.reporting.significance import ALPHA
from pgbench.reporting.tables import Table
from pgbench.utils.text import format_count

MAX_LISTED_MEANS = 2
"""More means on one side of a claim are summarized by their extremes."""


def build_table(results: Results) -> Table:
    """Return a row per claim of `results`."""
    alpha = compute_look_alpha(results.looks)
    decisions = list(zip(results.claims, decide_claims(results), strict=True))
    rows = [_build_row(results, claim, decision, alpha) for claim, decision in decisions]
    details = [
        _build_details(results, claim, decision, row, alpha)
        for (claim, decision), row in zip(decisions, rows, strict=True)
    ]
    data = pd.DataFrame(rows)
    cells = data[["claim", "verdict", "source", "paper", "rule"]].rename(columns=str.capitalize)
    cells["Verdict"] = [entry["verdict"] for entry in details]
    cells.insert(4, "Ours", [_join_estimate(entry["ours"], entry["estimate"]) for entry in details])
    caption = _format_caption(results, alpha)
    if data["diverged_runs"].any():
        caption += " † counts the claim's diverged runs, which are scored on their last episodes."
    return Table(caption, cells, data, prose=True, details=details)


def _build_row(results: Results, claim: Claim, decision: Decision, alpha: float) -> dict[str, Any]:
    """Return the row of `claim` in the CSV file."""
    claim_result = decision.claim_result
    row = {
        "claim": claim["says"],
        "source": claim["source"],
        "paper": claim["paper"],
        "rule": format_rule(claim),
        "verdict": format_verdict(results, claim_result) + (" so far" if decision.is_open else ""),
    }
    if results.looks:
        row["seeds"] = len(decision.results.seeds)
    if claim_result:
        comparison = claim_result.deciding_comparison
        low, high = comparison.estimate.compute_interval(1 - 2 * alpha)
        row |= {"value": comparison.estimate.value, "low_95": low, "high_95": high}
        row |= {"of": comparison.description, **claim_result.evidence._asdict()}
    row["diverged_runs"] = count_diverged_runs(decision.results, claim)
    return row | {"ours": format_measured_value(claim, claim_result) if claim_result else "n/a"}


def _build_details(
    results: Results, claim: Claim, decision: Decision, row: dict[str, Any], alpha: float
) -> dict[str, Any]:
    """Return what the report shows of `claim`. `outcome` is the verdict without its qualifiers."""
    details = {key: row[key] for key in ("claim", "source", "paper", "rule", "verdict", "ours")}
    if results.looks:
        details["verdict"] += f" ({format_count(row['seeds'], 'seed')})"
    if row["diverged_runs"]:
        details["verdict"] += f" († {format_count(row['diverged_runs'], 'diverged run')})"
    details |= {"measure": claim["measure"], "unit": claim["measure"]}
    if not (claim_result := decision.claim_result):
        return details | {"outcome": "none", "estimate": "n/a", "plot": None}
    if claim["on_tasks"]:
        significant_count = sum(
            comparisons[0].evidence.get_verdict(alpha) == Verdict.REPLICATES
            for comparisons in claim_result.task_groups
        )
        details["unit"] = f"tasks, {significant_count} of them significant"
    estimates = [comparisons[0].estimate for comparisons in claim_result.task_groups]
    intervals = [(e.value, *e.compute_interval(1 - 2 * alpha)) for e in estimates]
    return details | {
        "outcome": "none" if results.trial else str(claim_result.verdict),
        "estimate": format_estimate(claim_result, alpha),
        "plot": layout_interval_plot(intervals, get_claimed_range(claim)),
    }


def _join_estimate(ours: str, estimate: str) -> str:
    """Return `ours` followed by `estimate`, unless `estimate` already starts with that value."""
    return estimate if estimate.split()[0] == ours else f"{ours}; {estimate}"


def _format_caption(results: Results, alpha: float) -> str:
    ours = "Ours gives our value in the form of the paper's, and then the deciding comparison"
    correction = "corrected for the number of comparisons in its claim"
    if not results.looks:
        return (
            f"Verdicts; {results.sample_description}. {ours}, with Welch's 95% interval. "
            f"Each verdict is a test at the {ALPHA:.1%} level, {correction}."
        )
    return (
        f"Verdicts; {results.sample_description}. Each is that of the first look that decided "
        f"its claim, among looks at {', '.join(map(str, results.looks))} seeds. {ours}, paired by "
        "seed, with a 95% interval that holds for all looks together. Each look is a test at the "
        f"{100 * alpha:.3g}% level ({ALPHA:.1%} in all), {correction}."
    )


def count_diverged_runs(results: Results, claim: Claim) -> int:
    """Return the number of diverged runs among the methods and tasks of `claim`."""
    runs = results.runs
    return int((select_claim_runs(runs, claim) & (runs["status"] == "diverged")).sum())


def format_rule(claim: Claim) -> str:
    rule, operand = get_rule(claim)
    relation = f"within {claim['within']:g} of" if rule == "similar" else rule
    target = "; ".join(operand) if isinstance(operand, list) else f"{operand:g}"
    target += f" by more than {claim['by']:g}" if claim["by"] else ""
    target += f", with an effect size of {claim['effect_size']:g}" if claim["effect_size"] else ""
    measure = claim["measure"] + (f" at {claim['at']:,}" if claim["at"] else "")
    tasks = claim["tasks"]
    scope = tasks[0] if len(tasks) == 1 else f"mean of {len(tasks)} tasks"
    if claim["on_tasks"]:
        scope = f"on at least {claim['on_tasks']} of {format_count(len(tasks), 'task')}"
    return f"{measure} ({scope}): {'; '.join(claim['of'])} {relation} {target}"


def format_verdict(results: Results, claim_result: ClaimResult | None) -> str:
    if results.trial:
        return f"none: {results.trial} run"
    if claim_result is None:
        return "none: a run failed or has no value"
    return str(claim_result.verdict) + (" at reduced scale" if results.reduced_scale else "")


def format_measured_value(claim: Claim, claim_result: ClaimResult) -> str:
    """Format our result as a source would: "3 of 7", "0.79" or "0.79 against at most 0.77".

    With `on_tasks`, a task counts if its means satisfy the rule, as in a reading of mean curves.
    """
    if claim["on_tasks"]:
        groups = claim_result.task_groups
        task_count = sum(all(comparison.slack > 0 for comparison in group) for group in groups)
        return f"{task_count} of {len(groups)}"
    (comparisons,) = claim_result.task_groups
    means = {label: mean for comparison in comparisons for label, mean in comparison.means.items()}
    rule, _ = get_rule(claim)
    text = _format_means([means[label] for label in claim["of"]], rule)
    if baselines := list_baselines(claim):
        opposite_rule = {"above": "below", "below": "above"}.get(rule, rule)
        text += f" against {_format_means([means[label] for label in baselines], opposite_rule)}"
    return text


def _format_means(means: Sequence[float], rule: str) -> str:
    """List `means`, or give the extremes that decide whether all of them satisfy `rule`."""
    if len(means) <= MAX_LISTED_MEANS:
        return " and ".join(map(_format_value, means))
    low, high = _format_value(min(means)), _format_value(max(means))
    return {"above": f"at least {low}", "below": f"at most {high}"}.get(rule, f"{low} to {high}")


def format_estimate(claim_result: ClaimResult, alpha: float) -> str:
    """Format the deciding comparison, with the corrected p-value if its interval would mislead."""
    comparison = claim_result.deciding_comparison
    numbers = comparison.estimate.value, *comparison.estimate.compute_interval(1 - 2 * alpha)
    value, low, high = map(_format_value, numbers)
    interval = "" if math.isnan(numbers[1]) else f" [{low}, {high}]"
    text = f"{value}{interval} for {comparison.description}"
    if claim_result.verdict == Verdict.INCONCLUSIVE != comparison.evidence.get_verdict(alpha):
        text += f"; corrected p = {min(claim_result.evidence):.2g}"
    return text


def _format_value(value: float) -> str:
    magnitude = abs(value)
    digits = f"{magnitude:.0f}" if magnitude >= 999.5 else f"{magnitude:.3g}"
    return f"−{digits}" if value < 0 else digits
