"""Private states of the process-wide random generators, one set per environment instance."""

import hashlib
import random
import sys
from collections.abc import Collection
from typing import Any

import gymnasium
import numpy as np

OPTIONAL_GENERATORS = ("random", "torch")
"""The generators whose state must be copied, which takes microseconds. NumPy's is not copied."""

_seed_python = random.seed
_bit_generator_module: Any = np.random.bit_generator


class GlobalRngs:
    """A context in which `np.random`, and those of `random` and torch in `names`, are private.

    The context also replaces the operating system's entropy in `random.seed(None)` and in NumPy,
    where unseeded `default_rng()` calls, spaces and `Env.np_random` request it.
    """

    def __init__(self, names: Collection[str] = OPTIONAL_GENERATORS) -> None:
        self.names = names
        self._bit_generator = np.random.MT19937(0)
        self._states: dict[str, Any] = {}
        self._key, self._draw_count = "", 0

    def seed(self, *key: object) -> None:
        """Seed every generator from `key`. Call this inside the context."""
        self._key, self._draw_count = repr(key), 0
        np.random.seed(self._draw_bits(32))
        if "random" in self.names:
            _seed_python(self._draw_bits(64))
        if "torch" in self._outer_states:
            sys.modules["torch"].default_generator.manual_seed(self._draw_bits(63))

    def __enter__(self) -> GlobalRngs:
        self._outer = np.random.get_bit_generator(), _bit_generator_module.randbits, random.seed
        np.random.set_bit_generator(self._bit_generator)
        _bit_generator_module.randbits = self._draw_bits
        random.seed = self._seed_without_entropy
        self._outer_states = _swap_states(self.names, self._states) if self.names else {}
        return self

    def __exit__(self, *exception: object) -> None:
        bit_generator, _bit_generator_module.randbits, random.seed = self._outer
        np.random.set_bit_generator(bit_generator)
        if self._outer_states:
            self._states = _swap_states(self._outer_states, self._outer_states)

    def _draw_bits(self, bit_count: int) -> int:
        self._draw_count += 1
        digest = hashlib.shake_128(f"{self._key}{self._draw_count}".encode())
        return int.from_bytes(digest.digest(bit_count // 8 + 1)) % (1 << bit_count)

    def _seed_without_entropy(self, a: Any = None, version: int = 2) -> None:
        _seed_python(self._draw_bits(64) if a is None else a, version)


def _swap_states(names: Collection[str], states: dict[str, Any]) -> dict[str, Any]:
    """Load `states` into the generators in `names`, and return their previous states."""
    previous: dict[str, Any] = {}
    if "random" in names:
        previous["random"] = random.getstate()
        if "random" in states:
            random.setstate(states["random"])
    if "torch" in names and (torch := sys.modules.get("torch")):
        previous["torch"] = torch.default_generator.get_state()
        if "torch" in states:
            torch.default_generator.set_state(states["torch"])
    return previous


class GlobalRngWrapper(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Run `env` inside `rngs`, which each episode reseeds from the latest seed and its index.

    Replaying an episode therefore needs only `base_seed` and `episode_index`, not the states.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], rngs: GlobalRngs, seed: int) -> None:
        super().__init__(env)
        self.rngs, self.base_seed, self.episode_index = rngs, seed, 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if seed is None:
            self.episode_index += 1
        else:
            self.base_seed, self.episode_index = seed, 0
        with self.rngs:
            self.rngs.seed(self.base_seed, self.episode_index)
            result = self.env.reset(seed=seed, options=options)
            self.env.np_random  # noqa: B018 (Gymnasium seeds it on first access.)
        return result

    def step(self, action: Any) -> Any:
        with self.rngs:
            return self.env.step(action)
