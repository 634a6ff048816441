"""The scheduler against a cache of plain tokens: whatever a sequence reads there must be its own."""

import random

import pytest

from pibench.engine.invariant.batch import pack
from pibench.engine.invariant.pages import Pages
from pibench.engine.invariant.scheduler import Scheduler
from pibench.engine.invariant.states import States
from pibench.engine.jobs import Job
from pibench.engine.kernels import PAGE
from pibench.errors import BadInput
from tests.support.engines import run, start


class Rehearsal:
    """A slot or a state holds the whole history that was computed into it."""

    def __init__(self, pages, states=None, batch_size=8):
        self.slots, self.states, self.computed, self.widest = {}, {}, 0, 0
        self.recurrent = states and States(
            states, lambda old, new: self.states.update({new: self.states[old]})
        )
        self.scheduler = Scheduler(Pages(pages, self.copy_page), self.recurrent, batch_size, 100)

    def copy_page(self, old, new):
        self.slots |= {new * PAGE + at: self.slots.get(old * PAGE + at) for at in range(PAGE)}

    def step(self):
        chunks = self.scheduler.schedule()
        self.widest, slots = max(self.widest, len(chunks)), iter(pack(chunks).slots.tolist())
        for chunk in chunks:
            for position in range(chunk.start, chunk.stop):
                self.slots[next(slots)] = self.history(chunk.sequence, position + 1)
            self.computed += chunk.stop - chunk.start
        for chunk in chunks:
            self.read(chunk.sequence, chunk.start, chunk.stop)
        return self.scheduler.complete(chunks)

    @staticmethod
    def history(sequence, length):
        return sequence.adapter, bytes(sequence.tokens[:length])

    def read(self, sequence, start, stop):
        for at in range(stop):
            assert self.slots[sequence.pages[at // PAGE] * PAGE + at % PAGE] == self.history(sequence, at + 1)
        if self.recurrent:
            assert start == 0 or self.states[sequence.state] == self.history(sequence, start)
            self.states[sequence.state] = self.history(sequence, stop)
        if stop == len(sequence.tokens):
            sequence.tokens.append(1)
            sequence.output.token_ids.append(1)

    def finish(self, prompts, adapter=-1):
        for prompt in prompts:
            self.scheduler.add(Job(key="", prompt=prompt, max_new_tokens=1 + len(prompt) % 5), adapter)
        ended = []
        while len(ended) < len(prompts):
            ended += self.step()
        return ended


@pytest.mark.parametrize(("pages", "states"), [(6, None), (9, None), (60, None), (9, 1), (14, 3), (60, 16)])
def test_no_sequence_ever_reads_another_ones_cache(pages, states):
    draw, rehearsal, known = random.Random(pages), Rehearsal(pages, states, batch_size=5), [[2]]
    for _ in range(40):
        cuts = [draw.choice([0, 64, 128, draw.randrange(200)]) for _ in range(draw.randint(1, 8))]
        prompts = [draw.choice(known)[:cut] + draw.choices([2, 3], k=draw.randint(1, 130)) for cut in cuts]
        known += [sequence.tokens for sequence in rehearsal.finish(prompts, draw.choice([-1, 0]))]
    assert rehearsal.widest <= 5


def test_a_shared_prefix_is_computed_once_even_by_requests_that_arrive_together():
    rehearsal = Rehearsal(40)
    rehearsal.finish([[7] * 149 + [question] for question in range(10, 16)])
    assert rehearsal.computed == 149 + 6


@pytest.mark.parametrize(("states", "reused"), [(None, 152), (4, 128)])
def test_a_later_turn_reuses_the_earlier_one(states, reused):
    rehearsal = Rehearsal(40, states)
    [first] = rehearsal.finish([[7] * 151])
    [second] = rehearsal.finish([first.tokens + [9] * 20])
    assert second.output.cached_tokens == reused


def test_a_request_that_the_cache_cannot_hold_is_refused_with_the_size_it_needs(llama):
    with pytest.raises(BadInput, match="Raise --cache-gib"):
        run(start(llama, cache_gib=1e-4), [Job(key="", prompt=[5] * 200, max_new_tokens=2)])
