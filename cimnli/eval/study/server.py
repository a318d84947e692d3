"""`cimnli study`: serves the page on loopback. Nothing that it sends says which model made an image."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import BaseModel, Field, StrictBool

from cimnli.datasets.storage import DEFAULT_FOLDER
from cimnli.datasets.storage.benchmarks import open_benchmark
from cimnli.datasets.storage.images import open_image
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.eval.pages.templates import filled
from cimnli.eval.runs import open_run
from cimnli.eval.study import design as stored
from cimnli.eval.study.tally import DISAGREEMENTS, QUESTIONS, TABLE, disagreements, table6
from cimnli.jobs.files import claim, write
from cimnli.jobs.spreadsheets import to_csv

_MAX_BODY = 4096
_EXAMPLES = 30


@contextmanager
def study(
    runs: Sequence[str | Path] = (),
    out: str | Path = "study",
    *,
    data: str | Path = DEFAULT_FOLDER,
    examples: int | None = None,
    seed: int | None = None,
    port: int = 0,
) -> Iterator[str]:
    """Serves the study for the length of a `with` block, and gives its address. With no runs, it goes on with `out`.

    A new study has 30 examples and the seed 0, unless others are given.
    """
    folder = Path(out)
    opened = [open_run(run) for run in runs]
    if not 0 <= port <= 65535:
        raise CimnliError("--port must be between 0 and 65535.")
    existing = stored.read_design(folder) if not opened or (folder / stored.RECORD).exists() else None
    if existing and examples not in (None, len(existing.items)):
        raise CimnliError(
            f"{folder} holds a study of {len(existing.items)} examples. Drop --examples, or choose another --out."
        )
    if existing and not opened and seed is not None:
        raise CimnliError(f"The examples of the study in {folder} are drawn already. Drop --seed.")
    if opened:
        dataset = opened[0].record.dataset
        split = open_benchmark(dataset.benchmark) if dataset.benchmark else Split(data, dataset.split)
        count = len(existing.items) if existing else _EXAMPLES if examples is None else examples
        drawn = stored.draw_design(opened, split, count, seed or 0)
    # The port is taken before anything is written, so that a start that fails leaves no study behind.
    with _Server(folder, port) as server, claim(folder, stored.RECORD):
        if opened:
            stored.store_design(folder, drawn, opened, split)
        server.design = stored.read_design(folder)
        server.write_table()
        thread = threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


class _Answer(BaseModel):
    study: str
    rater: str
    item: int = Field(ge=0)
    place: int = Field(ge=0)
    question: int = Field(ge=0, lt=len(QUESTIONS))
    yes: StrictBool


class _Server(ThreadingHTTPServer):
    design: stored.Design

    def __init__(self, folder: Path, port: int) -> None:
        self.folder = folder
        self.writing = threading.Lock()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise CimnliError(f"Could not listen on port {port} ({error.strerror}). Choose another --port.") from None

    def state(self, rater: str) -> dict[str, Any]:
        """Each example's text, and the answers so far by place on the page."""
        answers = stored.read_sheet(self.folder, rater).answers
        items = [
            {
                "item": number,
                "text": item.text,
                "answers": [
                    [answers.get(stored.answer_key(item, model, question)) for question in range(len(QUESTIONS))]
                    for model in self.design.order(rater, number)
                ],
            }
            for number, item in enumerate(self.design.items)
            if item.shown
        ]
        with open_image(stored.image_path(self.folder, self.design.items[0], "source")) as source:
            return {
                "name": self.design.name,
                "questions": list(QUESTIONS.values()),
                "size": source.size,
                "items": items,
            }

    def image(self, rater: str, item: int, place: str) -> bytes:
        what = place if place in ("source", "target") else self.design.order(rater, item)[int(place)]
        return stored.image_path(self.folder, self.design.items[item], what).read_bytes()

    def record(self, answer: _Answer) -> None:
        self.require_own(answer.study)
        rater = stored.rater_name(answer.rater)
        model = self.design.order(rater, answer.item)[answer.place]
        with self.writing:
            sheet = stored.read_sheet(self.folder, rater)
            sheet.answers[stored.answer_key(self.design.items[answer.item], model, answer.question)] = answer.yes
            stored.write_sheet(self.folder, sheet)
            # The table counts finished raters and names unfinished ones, so it is current however the server ends.
            if len(sheet.answers) in (1, len(QUESTIONS) * sum(len(item.shown) for item in self.design.items)):
                self.write_table()

    def require_own(self, name: str) -> None:
        if name != self.design.name:
            raise CimnliError("This page belongs to another study. Reload it.")

    def write_table(self) -> None:
        sheets = stored.read_sheets(self.folder)
        write(self.folder / TABLE, to_csv(table6(self.design, sheets)))
        write(self.folder / DISAGREEMENTS, to_csv(disagreements(self.design, sheets)))


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_GET(self) -> None:
        self._respond()

    def do_POST(self) -> None:
        self._respond()

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the terminal free of a line for each image."""

    def _respond(self) -> None:
        try:
            status = HTTPStatus.OK
            kind, body = self._content()
        except (CimnliError, OSError) as error:
            status = HTTPStatus.BAD_REQUEST
            kind = "text/plain"
            body = str(error).encode(errors="replace")
        except (LookupError, ValueError):
            status = HTTPStatus.NOT_FOUND
            kind = "text/plain"
            body = b"The study has no such thing."
        self.send_response(status)
        self.send_header("Content-Type", kind if kind.startswith("image") else f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")  # another study may use the same addresses
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("X-Frame-Options", "DENY")
        self.end_headers()
        self.wfile.write(body)

    def _content(self) -> tuple[str, bytes]:
        # Another site could give its own name this address, or post a form here. It can do neither with JSON.
        if urlsplit(f"//{self.headers['Host']}").hostname not in ("127.0.0.1", "localhost"):
            raise CimnliError("Open the study as 127.0.0.1 or localhost.")
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query, keep_blank_values=True))
        match self.command, address.path:
            case "GET", "/":
                return "text/html", filled("study").encode()
            case "GET", "/state":
                return "application/json", json.dumps(self.server.state(stored.rater_name(query["rater"]))).encode()
            case "GET", "/image":
                self.server.require_own(query["study"])
                rater = stored.rater_name(query["rater"])
                return "image/png", self.server.image(rater, int(query["item"]), query["place"])
            case "POST", "/answer" if self.headers.get_content_type() == "application/json":
                length = max(0, min(int(self.headers.get("Content-Length", 0)), _MAX_BODY))
                self.server.record(_Answer.model_validate_json(self.rfile.read(length)))
                return "text/plain", b"Saved."
        raise LookupError
