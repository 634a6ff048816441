"""Conversations as token sequences, with the very prompts that inference will use."""

from attrs import define, field

from pibench.backends.chat import Chat
from pibench.errors import BadInput
from pibench.records import Message
from pibench.tasks.item import Trail


@define
class Example:
    """`targets` are the places in `token_ids` that carry a loss: the answers and their end tokens."""

    token_ids: list[int] = field(factory=list)
    targets: list[int] = field(factory=list)


def examples_from(trail: Trail, chat: Chat) -> list[Example]:
    """A turn whose prompt extends the turn before joins its sequence, so no token is computed twice."""
    examples: list[Example] = []
    for ask, reply in zip(trail.asks, trail.replies, strict=True):
        prompt = list(chat.prompt(ask.messages).token_ids)
        answered = list(chat.prompt([*ask.messages, Message("assistant", reply.text)]).token_ids)
        if not examples or not _extends(prompt, examples[-1].token_ids):
            examples.append(Example())
        end = _end_of_answer(prompt, answered, chat)
        examples[-1].token_ids = answered[:end]
        examples[-1].targets += range(len(prompt), end)
    return examples


def _extends(token_ids: list[int], start: list[int]) -> bool:
    return token_ids[: len(start)] == start


def _end_of_answer(prompt: list[int], answered: list[int], chat: Chat) -> int:
    ends = [place for place in range(len(prompt), len(answered)) if answered[place] in chat.end_tokens]
    if not ends or not _extends(answered, prompt):
        found, opening = chat.decode(answered[-40:]), chat.decode(prompt[-20:])
        raise BadInput(
            "To train, the chat template must write an answered turn as its prompt, the answer and an end "
            f"token. This one wrote {found!r} for a prompt that ends in {opening!r}."
        )
    return ends[0] + 1
