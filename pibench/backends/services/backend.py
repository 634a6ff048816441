"""A served arm as a backend."""

import time

from pibench import digests
from pibench.backends import ServedArm
from pibench.backends.services import connect
from pibench.backends.services.caller import Caller
from pibench.backends.services.calls import Fault
from pibench.backends.services.dispatch import Dispatcher
from pibench.engine.jobs import Tuning
from pibench.errors import Mismatch
from pibench.study.run import Load


class ServedBackend:
    def __init__(self, arm: ServedArm, tuning: Tuning) -> None:
        started = time.perf_counter()
        self._service = service = connect(arm.setup.numerics.engine, arm.source, tuning.timeout)
        if changes := digests.differences(arm.reported, service.reported()):
            advice = "Run `pibench bind` if the change is meant."
            raise Mismatch(f"The server's {arm.source} is not the model that was bound. {advice}", changes)
        try:
            service.prepare(arm.setup.context_tokens)
        except Fault as fault:
            raise service.error(fault) from None
        dispatcher = Dispatcher(service, Caller(service, arm.images), tuning.concurrency)
        self.submit, self.records = dispatcher.submit, dispatcher.results
        self.load = Load(model=arm.source, seconds=time.perf_counter() - started)
