"""An episode as a video file, with or without a display."""

import ctypes.util
import io
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
lazy import av

from pgbench.environments.base import Env
from pgbench.errors import InputError
from pgbench.utils import files

CODECS = {".mp4": ("libx264", "yuv420p"), ".webm": ("libvpx", "yuv420p"), ".gif": ("gif", "rgb8")}
MAX_FRAMES_PER_SECOND = 50
CAMERA_ARGUMENTS = frozenset({"camera_id", "camera_name", "default_camera_config"})


@contextmanager
def record_video(
    make_env: Callable[..., Env], path: Path
) -> Iterator[tuple[Env, Callable[[], None]]]:
    """Yield a new environment and a function to call at each step, and write a real-time video."""
    if (suffix := path.suffix.lower()) not in CODECS:
        raise InputError(f"the video's suffix must be one of {', '.join(CODECS)}: {path}")
    with closing(make_env()) as probe_env:
        if "rgb_array" not in probe_env.metadata.get("render_modes", ()):
            raise InputError("a video needs the render mode rgb_array, which the task lacks")
        if hasattr(probe_env.unwrapped, "mujoco_renderer"):
            _configure_headless_rendering()
    content = io.BytesIO()
    with (
        closing(make_env(render_mode="rgb_array")) as env,
        av.open(content, "w", suffix[1:]) as file,
    ):
        select_tracking_camera(env)
        frame_rate = env.metadata.get("render_fps") or 30
        stride, step_count = math.ceil(frame_rate / MAX_FRAMES_PER_SECOND), 0
        stream = file.add_stream(CODECS[suffix][0], max(1, round(frame_rate / stride)))
        assert isinstance(stream, av.VideoStream)
        codec = stream.cctx

        def add_frame() -> None:
            nonlocal step_count
            if step_count % stride == 0:
                pixels = np.ascontiguousarray(env.render(), np.uint8)
                if not step_count:  # The codecs require even sizes.
                    codec.height, codec.width = (size + size % 2 for size in pixels.shape[:2])
                    codec.pix_fmt = CODECS[suffix][1]
                file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            step_count += 1

        yield env, add_frame
        file.mux(stream.encode())
    files.write_atomically(path, content.getvalue())


def select_tracking_camera(env: Env) -> None:
    """Use a MuJoCo model's camera `track`, if it has one, unless the task chooses a camera.

    Gymnasium's default camera does not move, so a trained policy soon leaves its view.
    """
    renderer: Any = getattr(env.unwrapped, "mujoco_renderer", None)
    arguments = env.spec.kwargs if env.spec else {}
    if renderer and renderer.camera_id == -1 and CAMERA_ARGUMENTS.isdisjoint(arguments):
        renderer.camera_id = mujoco.mj_name2id(renderer.model, mujoco.mjtObj.mjOBJ_CAMERA, "track")


def _configure_headless_rendering() -> None:
    if sys.platform == "linux" and not {"MUJOCO_GL", "DISPLAY"} & os.environ.keys():
        if not ctypes.util.find_library("OSMesa"):
            raise InputError("without a display, video needs OSMesa: apt install libosmesa6")
        os.environ["MUJOCO_GL"] = "osmesa"
