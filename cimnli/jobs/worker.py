"""A child process that runs the calls it is sent.

It is a fresh interpreter, not a fork or a multiprocessing child. So it shares no bpy with its caller,
never runs the caller's script again, and can be started from a notebook or a Dask worker.
It also ends with its caller. loky's workers outlive a killed caller, and can't be started from a Dask worker.
"""

import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

_PACKAGE_ROOT = str(Path(__file__).parents[2])
_START = "import sys; sys.path.append(sys.argv[1]); from cimnli.jobs.worker import serve; serve()"


class WorkerDied(Exception):
    pass


class Worker:
    def __init__(self) -> None:
        self._log = TemporaryFile()  # noqa: SIM115 - lives as long as the process
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, _PACKAGE_ROOT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,  # Ctrl-C is for the caller, which then stops its workers
        )

    def call(self, function: Callable[[Any], Any], argument: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((function, argument), self._process.stdin)
            self._process.stdin.flush()
            result, error = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self._process.wait()
            self._log.seek(0)
            last_words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
            raise WorkerDied(": ".join([f"exit status {status}", *last_words])) from None
        if error:
            raise error
        return result

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        """Ends an idle or dead worker."""
        with suppress(OSError):
            self._process.communicate()
        self._log.close()


def serve() -> None:
    """Answers calls until the caller closes the pipe, or dies."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Blender reports every sample there
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, argument = pickle.load(sys.stdin.buffer)
            reply: tuple[Any, Exception | None]
            try:
                reply = function(argument), None
            except Exception as error:
                error.add_note(f"In the worker:\n{traceback.format_exc()}")
                reply = None, error
            pickle.dump(reply, replies)
            replies.flush()
