"""Measure how often `verify` accepts the real algorithms and rejects broken ones.

It samples published cells (one method on one task) with a fixed seed. The runs are retrained
uncompiled, so they round differently from the published ones, as they would on another machine.
"""

import argparse
import contextlib
import dataclasses
import io
import random
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from pgbench.algorithms.registry import ALGORITHMS
from pgbench.core.algorithm import PolicyGradient
from pgbench.core.batch import Batch
from pgbench.core.evolution_learner import EvolutionLearner
from pgbench.experiments import published
from pgbench.experiments.schema import list_builtin_experiments, load_builtin_experiment
from pgbench.runs.spec import RunSpec
from pgbench.verification.published_runs import verify_run

type Patch = contextlib.AbstractContextManager[Any]


def replace_components(algorithm: str, **components: Any) -> Patch:
    entry = dataclasses.replace(ALGORITHMS[algorithm], **components)
    return mock.patch.dict(ALGORITHMS, {algorithm: entry})


def disable_updates(algorithm: str) -> Patch:
    """Undo each update's change of the weights, as a learning rate of 0 would."""
    if not isinstance(entry := ALGORITHMS[algorithm], PolicyGradient):
        return mock.patch.object(EvolutionLearner, "_advance_generation")

    def update(agent: Any, batch: Batch, settings: Any) -> Any:
        weights = agent.weights.clone()
        metrics = entry.update(agent, batch, settings)
        agent.weights.copy_(weights)
        return metrics

    return replace_components(algorithm, update=update)


def reverse_advantages(algorithm: str) -> Patch:
    """Negate the advantages, or an evolution strategy's scores."""
    if not isinstance(entry := ALGORITHMS[algorithm], PolicyGradient):
        advance = EvolutionLearner._advance_generation
        return mock.patch.object(
            EvolutionLearner,
            "_advance_generation",
            lambda self, scores, remaining: advance(self, [-x for x in scores], remaining),
        )

    def update(agent: Any, batch: Batch, settings: Any) -> Any:
        return entry.update(agent, batch._replace(advantages=-batch.advantages), settings)

    return replace_components(algorithm, update=update)


def remove_clipping(algorithm: str) -> Patch | None:
    if algorithm != "ppo":
        return None
    return replace_components(
        algorithm, objective=lambda step, epsilon: (step.ratio * step.advantage).mean()
    )


VARIANTS: dict[str, Callable[[str], Patch | None]] = {
    "real": lambda algorithm: contextlib.nullcontext(),
    "zero learning rate": disable_updates,
    "reversed advantages": reverse_advantages,
    "no clipping": remove_clipping,
}


def sample_runs(cell_count: int, seed: int) -> Iterator[tuple[str, str, RunSpec]]:
    """Yield the experiment, the label and a random published run of each sampled cell."""
    cells: dict[tuple[str, str, str], list[RunSpec]] = {}
    for name in list_builtin_experiments():
        for label, run in load_builtin_experiment(name).runs:
            if published.get_record(run, [name]):
                cells.setdefault((name, label, run.task), []).append(run)
    generator = random.Random(seed)
    for cell in generator.sample(sorted(cells), cell_count):
        yield cell[0], cell[1], generator.choice(cells[cell])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    trial_counts: Counter[str] = Counter()
    accepted_counts: Counter[str] = Counter()
    for name, label, run in sample_runs(options.cells, options.seed):
        for variant, make_patch in VARIANTS.items():
            if (patch := make_patch(run.algorithm)) is None:
                continue
            uncompiled = mock.patch.object(RunSpec, "should_compile", False)
            with patch, uncompiled, contextlib.redirect_stdout(io.StringIO()) as output:
                is_accepted = verify_run(name, label, run.task, run.seed, whole_run=False)
            trial_counts[variant] += 1
            accepted_counts[variant] += is_accepted
            if variant == "real" or is_accepted:
                print(f"{name}, {variant}: {output.getvalue()}", flush=True)
    for variant, count in trial_counts.items():
        print(f"{variant}: {accepted_counts[variant]} of {count} accepted")


if __name__ == "__main__":
    main()
