"""Tiny seeded models and adapters, saved as real transformers and peft folders."""

import copy

import peft
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

CONTROLS = ["<s>", "<|im_start|>", "<|im_end|>", "</s>"]
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SHAPE = {
    "vocab_size": 263,
    "hidden_size": 96,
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
_DELTA = {
    "head_dim": 256,
    "num_hidden_layers": 3,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "linear_num_key_heads": 1,
    "linear_num_value_heads": 3,
}
_WINDOWS = {
    "head_dim": 128,
    "query_pre_attn_scalar": 168,
    "sliding_window": 70,
    "layer_types": ["sliding_attention", "full_attention"],
    "rope_parameters": {
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
        "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e6},
    },
}
_LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 5e5,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
# Each has its family's real head sizes.
ARCHITECTURES = {
    "llama": {"tie_word_embeddings": True, "rope_parameters": _LLAMA3_ROPE},
    "qwen2": {"head_dim": 128, "use_sliding_window": True, "sliding_window": 40, "max_window_layers": 1},
    "qwen3": {"head_dim": 128},
    "gemma3_text": _WINDOWS,
    "qwen3_5_text": _DELTA,
    "gemma3": _WINDOWS,
    "qwen3_5": _DELTA,
}
_VISION = {
    "gemma3": {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1},
    "qwen3_5": {
        "hidden_size": 16,
        "intermediate_size": 16,
        "depth": 1,
        "num_heads": 1,
        "out_hidden_size": 96,
    },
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


def _class_for(config):
    vision = config.model_type in _VISION
    return transformers.AutoModelForImageTextToText if vision else transformers.AutoModelForCausalLM


def load_stock(folder, dtype=torch.float32):
    return _class_for(transformers.AutoConfig.from_pretrained(folder)).from_pretrained(folder, dtype=dtype)


def save_model(folder, model_type="llama", seed=0, **changes):
    torch.manual_seed(seed)
    shape = copy.deepcopy(SHAPE | ARCHITECTURES.get(model_type, {}) | changes)
    if model_type in _VISION:
        shape = {"text_config": shape, "vision_config": _VISION[model_type], "initializer_range": 0.15}
    config = transformers.AutoConfig.for_model(model_type, **shape)
    model = _class_for(config).from_config(config)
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
    tuned = peft.get_peft_model(load_stock(model), config)
    with torch.no_grad():
        for name, parameter in tuned.named_parameters():
            if parameter.requires_grad and "lora_A" not in name:
                parameter.add_(size * torch.randn_like(parameter))
    tuned.save_pretrained(folder)
    return folder


def stock_logprobs(model, adapter, jobs, dtype=torch.float32):
    """What transformers and peft give the forced tokens of all the jobs."""
    stock = load_stock(model, dtype)
    if adapter:
        stock = peft.PeftModel.from_pretrained(stock, adapter)
    found = []
    with torch.no_grad():
        for job in jobs:
            logits = stock(torch.tensor([[*job.prompt, *job.forced[:-1]]])).logits[0, len(job.prompt) - 1 :]
            found.append(logits.float().log_softmax(-1)[range(len(job.forced)), list(job.forced)])
    return torch.cat(found)
