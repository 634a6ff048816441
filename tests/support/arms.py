"""One arm on any backend, asked directly."""

import io

import attrs
from PIL import Image

from pibench import digests, disk
from pibench.backends import ServedArm, open_backend, services
from pibench.backends.services.backend import ServedBackend
from pibench.engine.jobs import Tuning
from pibench.records import Message, Request
from pibench.stages.bind import bind_served
from pibench.stages.named_model import locate_arm
from pibench.stages.setups import setup_of
from pibench.study.protocol import Arm


class Asked:
    def __init__(self, backend, model="m", images=None, context_tokens=None, tuning=None, **fields):
        arm, self.images = Arm(name="arm", backend=backend, model=str(model), **fields), images
        tuning = tuning or Tuning()
        if arm.served:
            binding = bind_served(arm)
            self.setup = setup_of(arm, binding, context_tokens, services.numerics_of(backend))
            self.backend = ServedBackend(
                ServedArm("arm", arm.model, self.setup, binding.reported, images), tuning
            )
            return
        located = locate_arm(arm, "reference", "cpu", tuning)
        self.setup = attrs.evolve(located.setup, context_tokens=context_tokens)
        self.backend = open_backend([attrs.evolve(located, setup=self.setup, images=images)], "cpu", tuning)

    def request(self, *messages, tokens=20, sampling=None):
        turns = tuple(Message("user", one) if isinstance(one, str) else one for one in messages)
        return Request(self.setup, turns, tokens, sampling)

    def all(self, requests):
        for request in requests:
            self.backend.submit(request)
        records = {record.request: record for record in self.backend.records()}
        return [records[request.digest] for request in requests]

    def __call__(self, *messages, **options):
        return self.all([self.request(*messages, **options)])[0]

    def showing(self, colour, text):
        content = png(colour)
        name = f"{digests.of_bytes(content)}.png"
        disk.write(self.images / name, content)
        return Message("user", text, (name,))


def png(colour, size=(64, 48)):
    out = io.BytesIO()
    Image.new("RGB", size, colour).save(out, "PNG")
    return out.getvalue()
