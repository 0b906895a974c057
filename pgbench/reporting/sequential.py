"""Decide the claims of an experiment with `max_seeds`, one look at a time (docs/seeds.md)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from pgbench.experiments.looks import get_last_seed
from pgbench.reporting.decisions import Claim, ClaimResult, Verdict, evaluate_claim, list_methods
from pgbench.reporting.results import Results
from pgbench.reporting.significance import ALPHA


class Decision(NamedTuple):
    """A claim's state at the first look that decided it, or else at its latest look."""

    claim_result: ClaimResult | None
    results: Results
    """The runs and seeds of that look."""
    is_open: bool = False
    """Whether the claim is inconclusive and has a further look."""


def compute_look_alpha(looks: Sequence[int]) -> float:
    """Return the level of each look. By the union bound, all `looks` together spend `ALPHA`."""
    return ALPHA / max(len(looks), 1)


def decide_claims(results: Results) -> list[Decision]:
    """Return the decision on each claim of `results`. Without looks, each is one unpaired test.

    A look reads only the runs that the pipeline had requested by then, so no other run can change
    its verdicts, not even through the scale of the normalized scores.
    """
    if not results.looks:
        return [Decision(evaluate_claim(results, claim), results) for claim in results.claims]
    runs = results.runs.sort_values("seed", kind="stable")  # Pairing relies on this order.
    alpha = compute_look_alpha(results.looks)
    decisions = [Decision(None, results)] * len(results.claims)
    open_claims = dict(enumerate(results.claims))
    is_requested = runs["seed"].isin(results.seeds)
    for seed_count in results.looks:
        last_seed = get_last_seed(results.seeds, seed_count)
        for claim in open_claims.values():
            is_in_look = select_claim_runs(runs, claim) & (runs["seed"] <= last_seed)
            cell_count = len(set(list_methods(claim))) * len(set(claim["tasks"]))
            if is_in_look.sum() < cell_count * seed_count:
                return decisions  # This look has not been trained or published yet.
            is_requested |= is_in_look
        look_results = replace(
            results,
            runs=runs[is_requested].reset_index(drop=True),
            seeds=[*results.seeds, *range(max(results.seeds) + 1, last_seed + 1)],
        )
        for index, claim in open_claims.items():
            claim_result = evaluate_claim(look_results, claim, alpha, paired=True)
            is_inconclusive = bool(claim_result and claim_result.verdict == Verdict.INCONCLUSIVE)
            is_open = is_inconclusive and seed_count < results.looks[-1]
            decisions[index] = Decision(claim_result, look_results, is_open)
        open_claims = {i: claim for i, claim in open_claims.items() if decisions[i].is_open}
    return decisions


def select_claim_runs(runs: pd.DataFrame, claim: Claim) -> pd.Series:
    """Return the mask of the `runs` that belong to the methods and tasks of `claim`."""
    return runs["label"].isin(list_methods(claim)) & runs["task"].isin(claim["tasks"])
