"""What all seven backends promise. Services answer from a loopback server, and the others from SmolVLM.

With PIBENCH_REAL_SERVER=BACKEND=MODEL, the tests that need no picture also run against that real server.
"""

import os
from importlib.util import find_spec

import pytest

from pibench.errors import Mismatch
from pibench.records import Message, Sampling
from tests.support.arms import Asked, png
from tests.support.server import CONTEXT_CHARACTERS, SERVICES, Say

REAL = os.getenv("PIBENCH_REAL_SERVER", "")
_opened = {}


def knowing_model(seen):
    if seen.images:
        return Say("Red." if seen.images == [png("red")] else "Blue.")
    return Say("1 2", "length") if seen.limit < 5 else Say("Paris.")


@pytest.fixture(params=["huggingface", "mlx", *SERVICES, *filter(None, [REAL])])
def ask(request, tmp_path_factory):
    backend, _, real_model = request.param.partition("=")
    images = tmp_path_factory.getbasetemp() / "images"
    if real_model:
        if "image" in request.node.name:
            pytest.skip("the real server's model may take no images")
        return Asked(backend, real_model, images)
    if backend in SERVICES:
        request.getfixturevalue("server").script = knowing_model
        return Asked(backend, images=images)
    if backend == "mlx" and not find_spec("mlx_vlm"):
        pytest.skip('needs pip install ".[mlx]"')
    if backend not in _opened:
        _opened[backend] = Asked(backend, request.getfixturevalue("smolvlm"), images)
    return _opened[backend]


def test_a_question_gets_its_answer_with_token_counts(ask):
    record = ask(Message("system", "Be brief."), "What is the capital of France?", tokens=60)
    assert "Paris" in record.text
    assert record.finish_reason == "stop"
    assert record.prompt_tokens > 5 and 0 < record.output_tokens <= 60


def test_the_image_decides_the_answer(ask):
    question = "What colour is this image? Answer in one word."
    red, blue = ask.all([ask.request(ask.showing(colour, question)) for colour in ("red", "blue")])
    assert "red" in red.text.lower() and "blue" in blue.text.lower()
    assert red.prompt_sha256 != blue.prompt_sha256


def test_a_changed_image_file_is_refused(ask):
    message = ask.showing("green", "What is this?")
    (ask.images / message.images[0]).write_bytes(png("black"))
    with pytest.raises(Mismatch, match="was changed"):
        ask(message)


def test_a_cut_off_answer_says_so(ask):
    assert ask("Count from 1 to 50.", tokens=2).finish_reason == "length"


def test_a_prompt_that_does_not_fit_is_an_outcome_and_is_not_cut(ask):
    record = ask("1 a " * CONTEXT_CHARACTERS)
    assert (record.finish_reason, record.text) == ("over_context", "")


def test_every_request_gets_exactly_one_record(ask):
    requests = [ask.request("Name a metal.", tokens=3, sampling=Sampling(0.7, seed)) for seed in range(3)]
    for request in requests:
        ask.backend.submit(request)
    assert sorted(record.request for record in ask.backend.records()) == sorted(
        one.digest for one in requests
    )
