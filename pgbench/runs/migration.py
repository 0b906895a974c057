"""Opens the records of earlier releases, which lack keys that were added since."""

from typing import Any

SUMMARY_DEFAULTS: dict[str, Any] = {
    "final_updates": None,
    "lacking": [],
    "looks": [],
    "scale_seeds": [],
    "measurements": {},
    "reduced_scale": False,
    "returns": "training",
    "show": ["curves", "final_returns", "diagnostics"],
}


def migrate_record(record: dict[str, Any]) -> dict[str, Any]:
    """Return a stored record with every key of today's format.

    The record is a checkpoint, a measurement, a manifest, or a summary of a run or experiment.
    """
    if "learner" in record:
        learner = {"memory_attributes": {}} | record["learner"]
        return {"provenances": []} | record | {"learner": learner}
    if "methods" in record:
        window = {"final_episodes": None if record.get("final_updates") else 100}
        methods = [{"sets_scale": True, "swept": {}} | method for method in record["methods"]]
        claims = [{"effect_size": None} | claim for claim in record.get("claims", [])]
        return SUMMARY_DEFAULTS | window | record | {"methods": methods, "claims": claims}
    return record if "imported" in record else {"revision": 1} | record
