import json
import os

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from harness.models import embedded

os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

TEMPLATE = (
    "{% if messages[0].role != 'system' %}<|start|>system\nYou are Tiny.<|end|>{% endif %}"
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


def write_llama(folder, template=TEMPLATE, **config):
    """A random two-layer Llama that has one token a byte."""
    folder.mkdir(parents=True, exist_ok=True)
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: number for number, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|start|>", "<|end|>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    shapes = {"model.embed_tokens": (258, 64), "lm_head": (258, 64), "model.norm": (64,)}
    layer = {
        "input_layernorm": (64,),
        "post_attention_layernorm": (64,),
        "self_attn.q_proj": (64, 64),
        "self_attn.k_proj": (32, 64),
        "self_attn.v_proj": (32, 64),
        "self_attn.o_proj": (64, 64),
        "mlp.gate_proj": (96, 64),
        "mlp.up_proj": (96, 64),
        "mlp.down_proj": (64, 96),
    }
    shapes |= {f"model.layers.{index}.{name}": shape for index in range(2) for name, shape in layer.items()}
    random = np.random.default_rng(1)
    weights = {
        f"{name}.weight": random.uniform(0.5, 1.5, shape) if len(shape) == 1 else random.normal(0, 0.12, shape)
        for name, shape in shapes.items()
    }
    weights["lm_head.weight"][257] = 0  # so that greedy replies run to their limit
    save_file({name: value.astype(np.float32) for name, value in weights.items()}, folder / "model.safetensors")
    settings = {
        "model_type": "llama",
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "hidden_size": 64,
        "vocab_size": 258,
        "max_position_embeddings": 1024,
        "rope_theta": 500,
        "rms_norm_eps": 1e-5,
    }
    (folder / "config.json").write_text(json.dumps(settings | config))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template, "eos_token": "<|end|>"}))
    return str(folder)


@pytest.fixture
def llama(tmp_path, monkeypatch):
    """Writes a tiny model, to be converted into an empty cache, and returns its name."""
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    return lambda **changes: write_llama(tmp_path / "tiny", **changes)


@pytest.fixture(scope="session")
def smol():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    embedded.prepare(name)
    return name


@pytest.fixture(scope="session")
def litellm():
    import litellm

    embedded.register()
    return litellm
