"""Asks a model for the predictions that are still missing."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from itertools import islice

from tqdm.auto import tqdm

from cimnli.errors import CimnliError
from cimnli.eval.asking import Prompt, ask
from cimnli.eval.examples import Example
from cimnli.eval.predictions import Answer, Predictions
from cimnli.eval.runners import Runner
from cimnli.judge.faults import Fault, FaultKind

MAX_ERRORS_IN_A_ROW = 5

Batch = list[Example]
Answered = tuple[Batch, list[Answer]]  # there are fewer answers if the batch failed as a whole

log = logging.getLogger(__name__)


class Predictor:
    """`prompt_for` gives what the model sees of an example."""

    def __init__(
        self, runner: Runner, prompt_for: Callable[[Example], Prompt], store: Predictions, workers: int
    ) -> None:
        self._runner = runner
        self._prompt_for = prompt_for
        self._store = store
        self._workers = workers
        self._batch_size = runner.profile.batch_size

    def predict(self, examples: Sequence[Example]) -> None:
        """Each answer is stored as soon as it comes."""
        waiting = deque(example for example in examples if not self._store.settled(example.key))
        done = len(examples) - len(waiting)
        if done:
            log.warning("Reusing %d predictions in %s.", done, self._store.folder)
        if self._runner.profile.hosted or self._workers > 1:
            log.warning("%d calls will be made, up to %d at a time.", len(waiting), self._workers)
        errors = _Errors(examples)
        with tqdm(desc="predicting", total=len(examples), initial=done, unit="edit") as bar:
            while waiting:
                with closing(self._answers(self._batches(waiting))) as answered:
                    for batch, answers in answered:
                        if unanswered := batch[len(answers) :]:
                            self._go_singly(unanswered, waiting)
                        bar.update(len(answers))
                        for example, answer in zip(batch, answers, strict=False):
                            errors.note(example, answer)

    def _batches(self, waiting: deque[Example]) -> Iterator[Batch]:
        while waiting:
            yield [waiting.popleft() for _ in range(min(self._batch_size, len(waiting)))]

    def _go_singly(self, unanswered: Batch, waiting: deque[Example]) -> None:
        """So one bad example spoils no other, and no further batch's work is thrown away."""
        if self._batch_size > 1:
            log.warning("A batch failed as a whole, so the remaining examples go one at a time.")
        self._batch_size = 1
        waiting.extendleft(reversed(unanswered))

    def _answers(self, batches: Iterator[Batch]) -> Generator[Answered, None, None]:
        if self._workers > 1 or (self._runner.profile.hosted and self._runner.local):
            yield from self._side_by_side(batches)
            return
        sent: deque[Batch] = deque()

        def prompts() -> Iterator[list[Prompt]]:
            for batch in batches:
                sent.append(batch)
                yield list(map(self._prompt_for, batch))

        for answers in self._runner.map(ask, prompts()):
            yield self._stored(sent.popleft(), answers)

    def _side_by_side(self, batches: Iterator[Batch]) -> Generator[Answered, None, None]:
        """However it ends, calls that are under way are waited for and kept, since they may be paid for."""

        def call(batch: Batch) -> Answered:
            [answers] = self._runner.map(ask, [list(map(self._prompt_for, batch))])
            return self._stored(batch, answers)

        pending: set[Future[Answered]] = set()
        with ThreadPoolExecutor(self._workers) as threads:
            try:
                while pending := pending | {
                    threads.submit(call, b) for b in islice(batches, self._workers - len(pending))
                }:
                    finished, pending = wait(pending, return_when=FIRST_COMPLETED)
                    yield from (future.result() for future in finished)
            except BaseException as reason:
                self._runner.cancel()
                if isinstance(reason, KeyboardInterrupt):
                    log.warning("Waiting for %d calls that are under way, so that they are not lost.", len(pending))
                raise

    def _stored(self, batch: Batch, answers: list[Answer]) -> Answered:
        timed = self._runner.profile.hosted or self._workers > 1  # other runs stay the same from one time to the next
        for example, answer in zip(batch, answers, strict=False):
            self._store.store(example.key, answer if timed else replace(answer, call=None))
        return batch, answers


class _Errors:
    """Stops a run whose model raises on several examples in a row, or on all."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self._places = {example.key: place for place, example in enumerate(examples)}
        self._most = min(MAX_ERRORS_IN_A_ROW, len(examples))
        self._raised: set[int] = set()

    def note(self, example: Example, answer: Answer) -> None:
        if not (isinstance(answer.outcome, Fault) and answer.outcome.kind == FaultKind.RAISED):
            return
        self._raised.add(place := self._places[example.key])
        if any(self._raised.issuperset(range(place - back, place - back + self._most)) for back in range(self._most)):
            cause = " ".join(answer.outcome.detail.split())[:300]
            raise CimnliError(
                f"The model raised on {self._most} examples in a row, such as {example.id} ({cause}). "
                "What is done is kept: mend that and run again. To decline an example, raise cimnli.Refusal."
            )
