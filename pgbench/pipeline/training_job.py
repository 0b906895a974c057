"""A job that trains packs of runs, in a form that another process can execute."""

from collections.abc import Sequence

from pgbench.errors import InputError
from pgbench.experiments.summaries import Record
lazy from pgbench.runs.packing import Pack
lazy from pgbench.runs.spec import RunSpec

IDENTITY_CHANGED = "the learning code or a task changed after planning; run the command again"


def encode_packs(packs: Sequence[Pack]) -> Record:
    """Return the keys and the identities of the runs in `packs`, as JSON values."""
    return {
        "packs": [[run.key for run in pack] for pack in packs],
        "identities": [run.identity for pack in packs for run in pack],
    }


def decode_packs(work: Record) -> list[Pack]:
    """Invert `encode_packs`. Raise InputError if this process would train other runs."""
    packs = [[RunSpec.from_key(key) for key in pack] for pack in work["packs"]]
    if [run.identity for pack in packs for run in pack] != work["identities"]:
        raise InputError(IDENTITY_CHANGED)
    return packs
