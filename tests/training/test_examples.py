import shutil

import pytest
import torch

from pibench.backends.chat import Chat
from pibench.engine.loading import load_model, read_config
from pibench.errors import BadInput
from pibench.records import Message
from pibench.tasks.item import Ask, Reply, Trail
from pibench.training.examples import Example, examples_from
from pibench.training.optimise import batches, learning_rate, summed_loss
from pibench.training.recipe import Stage

OPENING = (Message("user", "Metal?"),)


def trail_of(*turns):
    return Trail([Ask(messages, 8) for messages, _ in turns], [Reply(text=text) for _, text in turns])


def learnt(example, chat):
    return chat.decode([example.token_ids[place] for place in example.targets])


def stage_of(steps, warmup_steps=0):
    return Stage(name="s", banks={"b": "t"}, steps=steps, warmup_steps=warmup_steps, learning_rate=6.0)


def test_only_the_answer_and_the_templates_end_token_carry_a_loss(chat):
    history = (*OPENING, Message("assistant", "given"), Message("user", "Another?"))
    [example] = examples_from(trail_of((history, "铁")), chat)
    assert learnt(example, chat) == "铁<end>"
    assert example.token_ids[: example.targets[0]] == list(chat.prompt(history).token_ids)


def test_a_turn_that_extends_the_last_shares_its_sequence(chat):
    later = (*OPENING, Message("assistant", "tin"), Message("user", "Another?"))
    [example] = examples_from(trail_of((OPENING, "tin"), (later, "zinc")), chat)
    assert learnt(example, chat) == "tin<end>zinc<end>"


def test_a_turn_that_starts_afresh_gets_its_own_sequence(chat):
    examples = examples_from(trail_of((OPENING, "tin"), ((Message("user", "Gas?"),), "neon")), chat)
    assert [learnt(example, chat) for example in examples] == ["tin<end>", "neon<end>"]


def test_an_end_tokens_name_inside_an_answer_does_not_cut_it(chat):
    [example] = examples_from(trail_of((OPENING, "a<end>b")), chat)
    assert learnt(example, chat) == "a<end>b<end>"


@pytest.mark.parametrize("old, new", [("<end>", ""), ("<turn>assistant\n", "<turn>assistant\n<think>")])
def test_a_template_whose_answers_cannot_be_marked_off_is_refused(tiny_llama, tmp_path, old, new):
    template = shutil.copytree(tiny_llama, tmp_path / "model") / "chat_template.jinja"
    template.write_text(template.read_text().replace(old, new))
    with pytest.raises(BadInput, match="the chat template must"):
        examples_from(trail_of((OPENING, "tin")), Chat(template.parent, None, read_config(tiny_llama), {}))


def test_the_loss_is_transformers_own_with_the_prompt_masked(tiny_llama):
    model, example = load_model(tiny_llama, "cpu").float(), Example([5, 6, 7, 8, 9, 10], [2, 3, 5])
    labels = torch.tensor([[-100, -100, 7, 8, -100, 10]])
    expected = model(input_ids=torch.tensor([example.token_ids]), labels=labels).loss
    assert summed_loss(model, example).item() / 3 == pytest.approx(expected.item())


def test_every_example_is_seen_once_in_even_batches():
    steps = batches(list(range(11)), stage_of(4), seed=0)
    assert sorted(map(len, steps)) == [2, 3, 3, 3]
    assert sorted(example for batch in steps for example in batch) == list(range(11))
    assert steps != batches(list(range(11)), stage_of(4), seed=1)


def test_the_learning_rate_rises_to_its_peak_and_never_wastes_a_step():
    assert [learning_rate(stage_of(5, 2), step) for step in range(5)] == pytest.approx([2, 4, 6, 4, 2])
