"""Tiny seeded models and adapters, saved as real transformers and peft folders."""

import peft
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

CONTROLS = ["<s>", "<|im_start|>", "<|im_end|>", "</s>"]
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SHAPE = {
    "vocab_size": 263,
    "hidden_size": 80,
    "intermediate_size": 112,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "max_position_embeddings": 4096,
    "initializer_range": 0.15,
    "bos_token_id": 0,
    "eos_token_id": 3,
    "pad_token_id": None,
}


def save_tokenizer(folder, template=TEMPLATE, **options):
    """One token a byte."""
    vocabulary = {
        token: at for at, token in enumerate(CONTROLS + sorted(pre_tokenizers.ByteLevel.alphabet()))
    }
    core = Tokenizer(models.BPE(vocabulary, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens(CONTROLS)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>", chat_template=template, **options
    ).save_pretrained(folder)


def save_model(folder, model_type="llama", seed=0, **changes):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(model_type, **SHAPE | changes)
    model = transformers.AutoModelForCausalLM.from_config(config)
    with torch.no_grad():
        # Norms start as ones and biases as zeros, which would hide their being ignored.
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter.add_(0.2 * torch.randn_like(parameter))
    model.bfloat16().save_pretrained(folder)
    save_tokenizer(folder)
    return folder


def save_adapter(folder, model, seed=1, size=0.05, **options):
    torch.manual_seed(seed)
    config = peft.LoraConfig(**{"r": 4, "lora_alpha": 8, "target_modules": "all-linear"} | options)
    tuned = peft.get_peft_model(
        transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32), config
    )
    with torch.no_grad():
        for name, parameter in tuned.named_parameters():
            if parameter.requires_grad and "lora_A" not in name:
                parameter.add_(size * torch.randn_like(parameter))
    tuned.save_pretrained(folder)
    return folder


def stock_logprobs(model, adapter, jobs, dtype=torch.float32):
    """What transformers and peft give the forced tokens of all the jobs."""
    stock = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=dtype)
    if adapter:
        stock = peft.PeftModel.from_pretrained(stock, adapter)
    found = []
    with torch.no_grad():
        for job in jobs:
            logits = stock(torch.tensor([[*job.prompt, *job.forced[:-1]]])).logits[0, len(job.prompt) - 1 :]
            found.append(logits.float().log_softmax(-1)[range(len(job.forced)), list(job.forced)])
    return torch.cat(found)
