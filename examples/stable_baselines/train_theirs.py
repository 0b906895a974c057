import sys

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import Monitor

torch.set_num_threads(1)  # Faster for a network this small.
for seed in range(3):
    env = Monitor(gymnasium.make("CartPole-v1"), f"logs/seed{seed}/monitor.csv")
    PPO("MlpPolicy", env, seed=seed, device="cpu").learn(int(sys.argv[1]))
