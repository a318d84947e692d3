"""The throughput of `--workers 16` against that of one, on a server that takes a second for each edit.

    python benchmarks/workers.py DATA [--calls 240]

The target is 14 times. The server is the tests' own, in another process. The time runs from its first request to its
last reply, so scoring is left out.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from services import KEY, Gemini, OpenAI, serving


def calls_a_second(service, data, workers, calls):
    replies = []

    def take_a_second():
        time.sleep(1)
        replies.append(time.monotonic())

    with serving(service) as server, tempfile.TemporaryDirectory() as out:
        server.before_reply = take_a_second
        command = [Path(sys.executable).with_name("evaluate"), "--model", service.model, "--data", data, "--out", out]
        command += ["--option", f"base_url={server.address}", "--metrics", "l1"]
        command += ["--workers", str(workers), "--limit", str(calls)]
        keys = {service.variable: KEY, "GOOGLE_API_KEY": ""}
        subprocess.run(command, env=os.environ | keys, check=True, capture_output=True)
        return len(replies) / (replies[-1] - server.requests[0]["time"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--calls", type=int, default=240)
    arguments = parser.parse_args()
    for service in (OpenAI, Gemini):
        one = calls_a_second(service, arguments.data, 1, arguments.calls // 16)
        many = calls_a_second(service, arguments.data, 16, arguments.calls)
        print(f"{service.__name__}: {one:.2f} and {many:.2f} calls a second, {many / one:.1f} times")


if __name__ == "__main__":
    main()
