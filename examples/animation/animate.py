"""Tile the trained policies of several runs into one real-time animation."""

import argparse
import math
from contextlib import closing
from pathlib import Path

import mujoco
import numpy as np
from PIL import Image, ImageDraw

import pgbench

TILE_SIZE, FRAME_RATE = 160, 25


def simplify_scene(model: mujoco.MjModel) -> None:
    """Remove shadows and reflections, and enlarge the floor's squares, for a smaller file."""
    model.light_castshadow, model.mat_reflectance = False, 0
    model.mat_texrepeat /= 4


def render_frames(run_directory: Path, seconds: float) -> list[Image.Image]:
    """Return the frames of a MuJoCo run's policy, which samples its actions as in training."""
    policy, frames = pgbench.load_policy(run_directory), []
    options = {"render_mode": "rgb_array", "camera_name": "track"}
    with closing(policy.make_env(**options, width=TILE_SIZE, height=TILE_SIZE)) as env:
        simplify_scene(env.unwrapped.model)
        observation, _ = env.reset(seed=0)
        step_count = 0
        for frame_index in range(round(seconds * FRAME_RATE)):
            while step_count < round(frame_index / FRAME_RATE / env.unwrapped.dt):
                observation, _, terminated, truncated, _ = env.step(policy.act(observation))
                step_count += 1
                if terminated or truncated:
                    observation, _ = env.reset()
            frames.append(Image.fromarray(np.array(env.render())))
    return frames


def list_captions(run_directories: list[Path]) -> list[str]:
    """Return each run's method, task and seed, except those that all runs share."""
    columns = ["method", "task", "seed"]
    rows = [pgbench.load_episodes(run).loc[0, columns] for run in run_directories]
    varying = [name for name in columns if len({row[name] for row in rows}) > 1]
    return ["\n".join(str(row[name]) for name in varying) for row in rows]


def tile_frames(frames: list[Image.Image], captions: list[str], column_count: int) -> Image.Image:
    """Return one image with each of `frames` and its caption, in rows of `column_count`."""
    size = column_count * TILE_SIZE, math.ceil(len(frames) / column_count) * TILE_SIZE
    image = Image.new("RGB", size, "white")
    for index, (frame, caption) in enumerate(zip(frames, captions, strict=True)):
        text_style = {"fill": "white", "stroke_width": 1, "stroke_fill": "black", "font_size": 11}
        ImageDraw.Draw(frame).text((3, 2), caption, **text_style)
        row, column = divmod(index, column_count)
        image.paste(frame, (column * TILE_SIZE, row * TILE_SIZE))
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="the directory of each run")
    parser.add_argument("--output", type=Path, default="policies.webp", help="a .webp or .gif file")
    parser.add_argument("--seconds", type=float, default=4, help="the animation's length")
    parser.add_argument("--columns", type=int, default=4, help="the number of runs per row")
    options = parser.parse_args()
    captions, column_count = list_captions(options.runs), min(options.columns, len(options.runs))
    clips = [render_frames(run, options.seconds) for run in options.runs]
    images = [tile_frames(frames, captions, column_count) for frames in zip(*clips, strict=True)]
    timing = {"duration": 1000 // FRAME_RATE, "loop": 0}
    images[0].save(options.output, append_images=images[1:], quality=50, **timing)


if __name__ == "__main__":
    main()
