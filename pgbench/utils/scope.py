"""Refuses the two features that pgbench does not have: recurrent policies and GPUs."""

import re

from pgbench.errors import InputError

NO_RECURRENCE = (
    "recurrent policies are not supported; to give a policy memory, stack observations with the "
    "wrapper FrameStackObservation(stack_size=4)"
)
NO_GPU = "GPUs are not supported; pgbench always trains on the CPU, and has no device option"
MESSAGES = {
    **dict.fromkeys(("recurrent", "recurrence", "lstm", "gru", "rnn"), NO_RECURRENCE),
    **dict.fromkeys(("device", "cuda", "gpu", "gpus", "mps", "tpu"), NO_GPU),
}


def refuse_unsupported_feature(text: str) -> None:
    """Raise InputError if a word of `text`, such as Lstm in MlpLstmPolicy, is out of scope.

    Call it only for input that is invalid anyway, so that it never refuses a user's own names.
    """
    for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text):
        if message := MESSAGES.get(word.lower()):
            raise InputError(f"{text:.80}: {message}")
