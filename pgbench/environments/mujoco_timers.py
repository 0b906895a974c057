"""MuJoCo's built-in profiler, which its Python package always enables."""

import ctypes

import mujoco


def disable_mujoco_timers() -> None:
    """Stop this process's simulations from reading the clock around each stage of each step.

    That takes up to half of a small model's time, and affects only `MjData.timer`.
    """
    # The C API disables the timers if this global is null, which `set_mjcb_time` does not allow.
    library = ctypes.CDLL(mujoco._functions.__file__)
    ctypes.c_void_p.in_dll(library, "mjcb_time").value = None
