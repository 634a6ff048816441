"""One attempt at a request, and the record of its answer."""

import time
from pathlib import Path

import attrs

from pibench import digests, storage
from pibench.backends.images import read_image
from pibench.backends.services.calls import Answer, Call, Fault, Service, Turn, reading_a_reply
from pibench.records import Record, Request, Sampling, Served, Timing

_GREEDY = Sampling(temperature=0.0, seed=0)


class Caller:
    def __init__(self, service: Service, images: Path | None) -> None:
        self._service, self._images = service, images
        self._refused: set[tuple[str, object]] = set()

    def __call__(self, request: Request, tries: int) -> Record:
        """A setting that the service refuses by name is left out, and the record says so."""
        wanted = storage.plain(request.sampling or _GREEDY) | (
            {"schema": request.schema} if request.schema else {}
        )
        settings = {
            name: value
            for name, value in wanted.items()
            if name not in self._service.unsupported and (name, value) not in self._refused
        }
        turns = [
            Turn(one.role, one.content, [read_image(self._images, name) for name in one.images])
            for one in request.messages
        ]
        while True:
            call = Call(
                turns=turns,
                max_new_tokens=request.max_new_tokens,
                settings=settings,
                options=request.setup.template_options,
            )
            started = time.perf_counter()
            try:
                answer = self._answer(call)
                break
            except Fault as fault:
                if not (refused := next(filter(fault.names, settings), None)):
                    raise
                settings = {name: value for name, value in settings.items() if name != refused}
        # Only now, since an error that merely repeats the request names every setting.
        self._refused.update(pair for pair in wanted.items() if pair[0] not in settings)
        left_out = [name for name in wanted if name not in settings and (request.sampling or name != "seed")]
        if request.setup.context_tokens and "context_tokens" in self._service.unsupported:
            left_out.append("context_tokens")
        return self._record(request, answer, time.perf_counter() - started, tries, tuple(left_out))

    def _answer(self, call: Call) -> Answer:
        """Servers word it alike whether the prompt does not fit, or only the prompt and its budget."""
        if answer := self._if_it_fits(call):
            return answer
        if self._if_it_fits(attrs.evolve(call, max_new_tokens=1)):
            raise Fault(400, f"a prompt leaves no room for {call.max_new_tokens} new tokens. Ask for fewer.")
        return Answer(finish_reason="over_context")

    def _if_it_fits(self, call: Call) -> Answer | None:
        try:
            with reading_a_reply():
                return self._service.answer(call)
        except Fault as fault:
            if fault.over_context:
                return None
            raise

    def _record(
        self, request: Request, answer: Answer, seconds: float, tries: int, left_out: tuple[str, ...]
    ) -> Record:
        clean = self._service.connection.without_secrets
        if not all(
            isinstance(text, str)
            for text in (answer.text, answer.reasoning, answer.model, answer.fingerprint)
        ):
            raise Fault(None, "the reply's content is not text")
        return Record(
            request=request.digest,
            text=answer.text,
            finish_reason=answer.finish_reason,
            token_ids=(),
            logprobs=(),
            prompt_tokens=int(answer.prompt_tokens),
            prompt_sha256=digests.of_value(storage.plain(request.messages)),
            timing=Timing("service", 0.0, seconds),
            unlisted_tokens=int(answer.output_tokens),
            served=Served(
                model=clean(answer.model),
                fingerprint=clean(answer.fingerprint),
                reasoning=answer.reasoning,
                tries=tries,
                not_applied=left_out,
            ),
        )
