"""The subprocess that `Uploader` starts.

It reads two JSON lines from stdin: the upload requests, and, when training has stopped, the names
of the experiments to report. Each line that it writes to stdout is a heartbeat.
"""

import json
import os
import queue
import sys
import threading
from contextlib import suppress
from pathlib import Path

from pgbench.errors import exit_on_input_error
from pgbench.tracking import Mode, UploadRequest
from pgbench.tracking.uploader import kill_process_tree
from pgbench.utils import process
lazy from pgbench.tracking import sdk
lazy from pgbench.tracking.reports import upload_report
lazy from pgbench.tracking.runs import RunUpload, finish_uploads

POLL_INTERVAL_SECONDS = 2
RETRY_INTERVAL_SECONDS = 120
MessageQueue = queue.Queue[list[str]]


def read_messages(messages: MessageQueue) -> None:
    """Forward stdin to `messages`. End of file means that the parent exited, so exit too."""
    for line in sys.stdin:
        messages.put(json.loads(line))
    kill_process_tree(os.getpid())


def run_uploads(
    root: Path, requests: list[UploadRequest], mode: Mode, messages: MessageQueue
) -> None:
    """Poll the runs in `requests` until a message arrives, then finish them and the report."""
    pending_uploads = [RunUpload(root, request, mode) for request in requests]
    experiments = None
    while experiments is None:
        interval = RETRY_INTERVAL_SECONDS
        with sdk.report_upload_errors():
            for upload in list(pending_uploads):
                if not messages.empty():
                    break
                if upload.poll():
                    pending_uploads.remove(upload)
            interval = POLL_INTERVAL_SECONDS
        with suppress(queue.Empty):
            experiments = messages.get(timeout=interval)
    if finish_uploads(pending_uploads, send_heartbeat):
        with sdk.report_upload_errors():
            send_heartbeat()
            upload_report(root, experiments, mode, send_heartbeat)


def send_heartbeat() -> None:
    print(flush=True)


def main() -> None:
    process.configure_process()
    first_line = sys.stdin.readline()
    if not first_line:
        return
    job = json.loads(first_line)
    messages: MessageQueue = queue.Queue()
    threading.Thread(target=read_messages, args=[messages], daemon=True).start()
    with exit_on_input_error():
        run_uploads(Path(job["root"]), job["requests"], job["mode"], messages)


if __name__ == "__main__":
    main()
