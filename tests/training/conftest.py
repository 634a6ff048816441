import json
import shutil

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from pibench.backends.chat import Chat
from pibench.engine.loading import read_config
from tests.support.studies import write_json

TEMPLATE = (
    "{% for message in messages %}<turn>{{ message.role }}\n{{ message.content }}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    """Seeded random weights over bytes. The template ends a turn with another token than the tokenizer's."""
    folder = tmp_path_factory.mktemp("llama")
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    bytewise = Tokenizer(models.BPE({letter: number for number, letter in enumerate(alphabet)}, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    bytewise.add_special_tokens(["<eos>", "<turn>", "<end>"])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bytewise, eos_token="<eos>", chat_template=TEMPLATE)
    tokenizer.save_pretrained(folder)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.2,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        LlamaForCausalLM(config).to(torch.bfloat16).save_pretrained(folder)
    return folder


@pytest.fixture
def chat(tiny_llama):
    return Chat(tiny_llama, None, read_config(tiny_llama), {})


def write_bank(path, count, answer):
    lines = (
        {"kind": "text", "id": f"{path.stem}-{n}", "prompt": f"{path.stem} {n}?", "reference": answer}
        for n in range(count)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.fixture
def folder(tmp_path, tiny_llama):
    """A study whose adapters are yet to be trained, in two stages."""
    folder = tmp_path / "study"
    shutil.copytree(tiny_llama, folder / "llama")
    write_bank(folder / "data/test.jsonl", 1, "tin")
    write_bank(folder / "data/early.jsonl", 12, "iron")
    write_bank(folder / "data/late.jsonl", 5, "iron")
    tuned = [{"name": name, "model": "llama", "adapter": f"data/{name}"} for name in ("first", "second")]
    protocol = {
        "title": "Tiny",
        "arms": [{"name": "base", "model": "llama"}, *tuned],
        "tasks": {"text": {"bank": "data/test.jsonl", "max_new_tokens": 8}},
        "training": ["data/early.jsonl", "data/late.jsonl"],
    }
    stages = [
        {"name": name, "banks": {f"data/{name}.jsonl": "text"}, "steps": steps}
        | {"warmup_steps": 1, "learning_rate": 0.01}
        for name, steps in [("early", 12), ("late", 2)]
    ]
    lora = {"rank": 2, "alpha": 8, "modules": ["v_proj", "o_proj", "up_proj", "down_proj"]}
    write_json(folder / "configs/protocol.json", protocol)
    write_json(
        folder / "configs/training.json",
        {"seed": 1, "lora": lora, "stages": stages, "families": {"tiny": ["first", "second"]}},
    )
    return folder
