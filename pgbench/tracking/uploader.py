"""Run uploads in a subprocess, so that W&B can neither block nor fail training."""

import json
import queue
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from pgbench.tracking import Mode, UploadRequest
from pgbench.tracking.user_settings import read_upload_timeout

if sys.platform == "win32":
    CREATION_FLAGS = subprocess.CREATE_NEW_PROCESS_GROUP
else:
    CREATION_FLAGS = 0


class Uploader:
    """A subprocess that uploads the runs in `requests` as they train, and exits with its parent."""

    def __init__(self, root: Path, requests: Sequence[UploadRequest], mode: Mode) -> None:
        self.timeout = read_upload_timeout()
        # A separate process group keeps Ctrl-C from it. Windows ignores `start_new_session`.
        self.worker = subprocess.Popen(
            [sys.executable, "-m", "pgbench.tracking"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            creationflags=CREATION_FLAGS,
        )
        self._send_message({"root": str(root), "requests": requests, "mode": mode})

    def finish(self, experiments: Sequence[str] = ()) -> None:
        """Upload the remaining runs and the report of `experiments`.

        Return when the subprocess exits, or reports no progress for `self.timeout` seconds.
        """
        self._send_message(experiments)
        heartbeats: queue.Queue[bool] = queue.Queue()
        threading.Thread(target=self._read_heartbeats, args=[heartbeats], daemon=True).start()
        try:
            while heartbeats.get(timeout=self.timeout):
                pass
        except queue.Empty:
            print(
                f"pgbench: results are saved, but W&B did not respond for {self.timeout:g} s; "
                "run the same command again to upload the rest",
                file=sys.stderr,
            )
        kill_process_tree(self.worker.pid)
        self.worker.wait()

    def _read_heartbeats(self, heartbeats: queue.Queue[bool]) -> None:
        """Put True into `heartbeats` for each line of the subprocess's output, and then False."""
        assert self.worker.stdout
        with self.worker.stdout as output:
            for _ in output:
                heartbeats.put(True)
        heartbeats.put(False)

    def _send_message(self, message: object) -> None:
        assert self.worker.stdin
        # A subprocess that exited has printed its error. Windows raises EINVAL instead of EPIPE.
        with suppress(OSError):
            self.worker.stdin.write(json.dumps(message).encode() + b"\n")
            self.worker.stdin.flush()


def kill_process_tree(pid: int) -> None:
    """Kill the process `pid` and its descendants, which include the SDK's backend."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for member in (*parent.children(recursive=True), parent):
            with suppress(psutil.NoSuchProcess):
                member.kill()
