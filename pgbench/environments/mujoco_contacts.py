"""Gymnasium's MuJoCo models with their possible contacts listed in advance.

At every step, MuJoCo's broad phase searches for geoms that might touch. A small model has so few
candidates that testing all of them is faster, and finds the same contacts in the same order.
"""

import functools
import itertools
import warnings
from typing import Any

import mujoco

type GeomPair = tuple[int, int]


def can_collide(model: mujoco.MjModel, pair: GeomPair) -> bool:
    """Apply MuJoCo's filters: the masks must match, and the bodies must not be adjacent or welded.

    The world is not adjacent to any body.
    """
    first, second = pair
    types, affinities = model.geom_contype, model.geom_conaffinity
    masks_match = types[first] & affinities[second] or types[second] & affinities[first]
    ancestor, body = sorted(model.body_weldid[model.geom_bodyid[[*pair]]])
    is_adjacent = ancestor != 0 and ancestor == model.body_weldid[model.body_parentid[body]]
    return bool(masks_match and ancestor != body and not is_adjacent)


def mix_contact_parameters(model: mujoco.MjModel, pair: GeomPair) -> dict[str, Any]:
    """Return the parameters that MuJoCo gives a contact of geoms with equal priority and weight."""
    geom_ids = [*pair]
    sliding, torsional, rolling = model.geom_friction[geom_ids].max(0)
    return {
        "condim": model.geom_condim[geom_ids].max(),
        "friction": [sliding, sliding, torsional, rolling, rolling],
        "margin": model.geom_margin[geom_ids].sum(),
        "gap": model.geom_gap[geom_ids].sum(),
        "solref": model.geom_solref[geom_ids].mean(0),
        "solimp": model.geom_solimp[geom_ids].mean(0),
    }


@functools.cache
def compile_with_contact_pairs(xml_path: str, timestep: float, integrator: int) -> mujoco.MjModel:
    """Return the model in `xml_path`, with explicit contact pairs in place of the broad phase."""
    spec = mujoco.MjSpec.from_file(xml_path)
    for element in *spec.cameras, *spec.lights:  # Each step would compute their poses.
        spec.delete(element)
    with warnings.catch_warnings(action="ignore"):  # HalfCheetah has a deprecated attribute.
        model = spec.compile()
        for geom in spec.geoms:
            geom.name, geom.contype, geom.conaffinity = str(geom.id), 0, 0
        for pair in itertools.combinations(range(model.ngeom), 2):
            if can_collide(model, pair):
                parameters = mix_contact_parameters(model, pair)
                spec.add_pair(geomname1=str(pair[0]), geomname2=str(pair[1]), **parameters)
        model = spec.compile()
    model.opt.timestep, model.opt.integrator = timestep, integrator
    if model.ntree == 1:  # One kinematic tree is always one constraint island.
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND.value
    return model
