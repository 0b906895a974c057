"""Keep Snakemake's routine messages off the terminal. Its log file still has them."""

import logging

from snakemake.logging import get_event, logger
from snakemake_interface_logger_plugins.common import LogEvent

ROUTINE_EVENTS = {
    LogEvent.WORKFLOW_STARTED,
    LogEvent.RESOURCES_INFO,
    LogEvent.RUN_INFO,
    LogEvent.JOB_STARTED,
    LogEvent.JOB_FINISHED,
    LogEvent.PROGRESS,
}
ROUTINE_PREFIXES = (
    "Assuming unrestricted shared filesystem usage",
    "Building DAG of jobs",
    "Elapsed time",
    "Job rate limit reached",
    "Select jobs to execute",
    "Touching output file",
    "Updating checkpoint dependencies",
    "Using shell",
)


class RoutineMessageFilter(logging.Filter):
    """Rejects only listed messages, so that no error or advice is lost."""

    has_seen_error = False

    def filter(self, record: logging.LogRecord) -> bool:
        self.has_seen_error |= record.levelno >= logging.ERROR
        if record.levelno != logging.INFO:
            return True
        if str(record.msg).startswith("Complete log"):
            return self.has_seen_error
        is_routine = get_event(record) in ROUTINE_EVENTS
        return not (is_routine or str(record.msg).startswith(ROUTINE_PREFIXES))


def hide_routine_messages() -> None:
    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(RoutineMessageFilter())
