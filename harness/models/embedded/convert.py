"""Turns a Llama-architecture checkpoint in safetensors into an int8 CTranslate2 model, without torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from ctranslate2.specs import common_spec, transformer_spec
from safetensors import safe_open

from harness.errors import InputError


@dataclass(frozen=True)
class Architecture:
    """What conversion needs from a checkpoint's config.json."""

    layers: int
    heads: int
    kv_heads: int
    width: int
    vocabulary: int
    positions: int
    rope_base: float
    epsilon: float
    tied: bool

    @classmethod
    def of(cls, name: str, config: dict[str, Any]) -> "Architecture":
        """Refuses every variant that this converter would turn into a different model."""
        rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        if config.get("model_type") != "llama":
            raise _unsupported(name, f"the architecture '{config.get('model_type')}'")
        heads, width = config["num_attention_heads"], config["hidden_size"]
        variants = {
            "scaled rotary embeddings": rope.get("rope_type", rope.get("type", "default")) != "default",
            "biases": config.get("attention_bias") or config.get("mlp_bias"),
            "quantised weights": config.get("quantization_config"),
            "an activation other than SiLU": config.get("hidden_act", "silu") != "silu",
            "a head size of its own": config.get("head_dim") not in (None, width // heads),
        }
        for variant, present in variants.items():
            if present:
                raise _unsupported(name, variant)
        return cls(
            layers=config["num_hidden_layers"],
            heads=heads,
            kv_heads=config.get("num_key_value_heads") or heads,
            width=width,
            vocabulary=config["vocab_size"],
            positions=config["max_position_embeddings"],
            rope_base=rope.get("rope_theta", config.get("rope_theta", 10_000)),
            epsilon=config.get("rms_norm_eps", 1e-6),
            tied=config.get("tie_word_embeddings", False),
        )


def _unsupported(name: str, what: str) -> InputError:
    return InputError(
        f"The embedded provider cannot run '{name}': it has {what}, and only plain Llama models such as SmolLM2 "
        "are supported. Serve it with Ollama or vLLM instead."
    )


class _Weights:
    """A checkpoint's tensors, read and quantised one at a time so that the float model is never in memory."""

    def __init__(self, source: Path) -> None:
        self._files: dict[str, Path] = {}
        for path in sorted(source.glob("model*.safetensors")):
            with safe_open(path, framework="numpy") as tensors:
                self._files.update(dict.fromkeys(tensors.keys(), path))
        if not self._files:
            raise FileNotFoundError("there is no model.safetensors")

    def read(self, layer: str) -> np.ndarray:
        with safe_open(self._files[f"{layer}.weight"], framework="numpy") as tensors:
            return tensors.get_tensor(f"{layer}.weight").astype(np.float32)

    def fill(self, spec: Any, *layers: str) -> None:
        """Gives `spec` the layers' stacked rows, in int8 with one scale a row."""
        rows = np.concatenate([self.read(layer) for layer in layers])
        largest = np.abs(rows).max(axis=1)
        scale = (127 / np.where(largest > 1e-30, largest, 127)).astype(np.float32)
        rows *= scale[:, None]
        spec.weight, spec.weight_scale = np.rint(rows, out=rows).astype(np.int8), scale


def convert(source: Path, architecture: Architecture, target: Path) -> None:
    """Writes CTranslate2's files for the checkpoint in `source` into the folder `target`."""
    spec = transformer_spec.TransformerDecoderModelSpec.from_config(
        architecture.layers,
        architecture.heads,
        activation=common_spec.Activation.SWISH,
        pre_norm=True,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=architecture.rope_base,
        num_heads_kv=None if architecture.kv_heads == architecture.heads else architecture.kv_heads,
    )
    weights, decoder = _Weights(source), spec.decoder
    decoder.scale_embeddings = False
    decoder.layer_norm.gamma = weights.read("model.norm")
    weights.fill(decoder.embeddings, "model.embed_tokens")
    weights.fill(decoder.projection, "model.embed_tokens" if architecture.tied else "lm_head")
    for index, layer in enumerate(decoder.layer):
        at = f"model.layers.{index}"
        layer.self_attention.layer_norm.gamma = weights.read(f"{at}.input_layernorm")
        weights.fill(layer.self_attention.linear[0], *(f"{at}.self_attn.{part}_proj" for part in "qkv"))
        weights.fill(layer.self_attention.linear[1], f"{at}.self_attn.o_proj")
        layer.ffn.layer_norm.gamma = weights.read(f"{at}.post_attention_layernorm")
        weights.fill(layer.ffn.linear_0, f"{at}.mlp.gate_proj")
        weights.fill(layer.ffn.linear_0_noact, f"{at}.mlp.up_proj")
        weights.fill(layer.ffn.linear_1, f"{at}.mlp.down_proj")

    # The engine passes token ids, spelt as decimals, so the tokenizer alone knows what they mean.
    spec.register_vocabulary([str(token) for token in range(architecture.vocabulary)])
    spec.config.bos_token = spec.config.eos_token = spec.config.unk_token = "0"
    spec.config.layer_norm_epsilon = architecture.epsilon
    spec.validate()
    spec.optimize(quantization=None)
    spec.save(str(target))
