import gymnasium
import numpy as np


class Slider(gymnasium.Env):
    """Push a block to the origin, and keep it there."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, friction=0.1):
        self.friction = friction

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.velocity = self.np_random.uniform(-1, 1), 0.0
        return self.get_observation(), {}

    def step(self, action):
        self.velocity += 0.05 * action[0] - self.friction * self.velocity
        self.position += self.velocity
        return self.get_observation(), -abs(self.position), False, False, {}

    def get_observation(self):
        return np.array([self.position, self.velocity], np.float32)


class Noisy(gymnasium.ObservationWrapper):
    """Add Gaussian noise with standard deviation `std` to each observation."""

    def __init__(self, env, std):
        super().__init__(env)
        self.std = std

    def observation(self, observation):
        return observation + self.np_random.normal(0, self.std, 2).astype(np.float32)
