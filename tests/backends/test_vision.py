"""Images through transformers, on the real SmolVLM."""

import io

import pytest
import torch
import transformers
from PIL import Image
from transformers.models.idefics3.modeling_idefics3 import Idefics3VisionTransformer

from pibench.errors import BadInput
from tests.support.arms import Asked, png

QUESTIONS = ("What colour is this?", "Describe the image.")


def test_each_image_is_encoded_once_and_the_outputs_are_those_of_a_plain_loop(smolvlm, tmp_path, monkeypatch):
    passes, forward = [], Idefics3VisionTransformer.forward
    monkeypatch.setattr(
        Idefics3VisionTransformer, "forward", lambda *a, **k: (passes.append(1), forward(*a, **k))[1]
    )
    ask, cases = Asked("huggingface", smolvlm, tmp_path), [(c, q) for q in QUESTIONS for c in ("red", "blue")]
    records = ask.all([ask.request(ask.showing(*case), tokens=4) for case in cases])
    assert len(passes) == 2

    processor = transformers.AutoProcessor.from_pretrained(smolvlm)
    model = transformers.AutoModelForImageTextToText.from_pretrained(smolvlm, dtype=torch.bfloat16)
    for (colour, question), record in zip(cases, records, strict=True):
        content = [{"type": "image"}, {"type": "text", "text": question}]
        text = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        inputs = processor(text=text, images=[Image.open(io.BytesIO(png(colour)))], return_tensors="pt")
        made = model.generate(
            **inputs, do_sample=False, max_new_tokens=4, return_dict_in_generate=True, output_logits=True
        )
        tokens = made.sequences[0, record.prompt_tokens :].tolist()
        logprobs = [
            logits[0].log_softmax(-1)[token].item() for logits, token in zip(made.logits, tokens, strict=True)
        ]
        assert (list(record.token_ids), list(record.logprobs)) == (
            list(tokens),
            pytest.approx(logprobs, rel=1e-6),
        )

    [(_, rescored)] = ask.backend.rescore(
        [(ask.request(ask.showing(*cases[0]), tokens=4), records[0].token_ids)]
    )
    assert rescored.record.logprobs == pytest.approx(records[0].logprobs, abs=0.3)
    with pytest.raises(BadInput, match="cannot hold '<image>'"):
        ask(ask.showing("red", "Is this an <image>?"))


def test_a_text_model_refuses_an_image(tiny_model, tmp_path):
    ask = Asked("huggingface", tiny_model, tmp_path)
    with pytest.raises(BadInput, match="takes no images"):
        ask(ask.showing("red", "What is this?"))
