"""Uses of the models that read text and files. Each returns its answer."""

import functools
import io
import json
import sys
from pathlib import Path

import numpy as np
import tokenizers

from . import files, pictures
from .engines import Array, Arrays, Load

SENTENCES = [
    "How do I bake a loaf of bread?",
    "Knead the dough, let it rise, and put it in a hot oven.",
    "The train to the coast is late.",
    "Delays are expected on the railway today.",
]


@functools.cache
def tokenizer(source: str) -> tokenizers.Tokenizer:
    return tokenizers.Tokenizer.from_file(str(files.path(f"{source}/tokenizer.json")))


def minilm_inputs(sentences: list[str], most_tokens: int = 128) -> Arrays:
    words = tokenizer("minilm")
    words.enable_padding()
    words.enable_truncation(most_tokens)
    encodings = words.encode_batch(sentences)
    return {
        "input_ids": np.array([encoding.ids for encoding in encodings]),
        "attention_mask": np.array([encoding.attention_mask for encoding in encodings]),
        "token_type_ids": np.array([encoding.type_ids for encoding in encodings]),
    }


def nearest_sentences(model: str, load: Load) -> str:
    run = load(model)

    def embed(sentences: list[str]) -> Array:
        inputs = minilm_inputs(sentences)
        sums = (run(inputs)["last_hidden_state"] * inputs["attention_mask"][..., None]).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    known = embed(SENTENCES)
    queries = ["When will the railway run again?", "A recipe for rolls"]
    return " | ".join(SENTENCES[np.argmax(known @ embed([query])[0])] for query in queries)


def smollm2_prompt() -> Arrays:
    """The inputs of the first step, with an empty KV cache."""
    config = json.loads(files.path("smollm2/config.json").read_text())
    chat = "<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n"
    ids = np.array([tokenizer("smollm2").encode(chat).ids])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    empty = np.zeros((1, config["num_key_value_heads"], 0, head_size), np.float32)
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "position_ids": np.arange(ids.size)[None],
    } | {
        f"past_key_values.{layer}.{kind}": empty
        for layer in range(config["num_hidden_layers"])
        for kind in ("key", "value")
    }


def kv_cache(outputs: Arrays) -> Arrays:
    """A decoder's `present` outputs, as its next inputs."""
    return {
        name.replace("present", "past_key_values"): value
        for name, value in outputs.items()
        if name.startswith("present")
    }


def smollm2_next(inputs: Arrays, outputs: Arrays) -> Arrays:
    """The inputs of the step after this one, by greedy decoding."""
    length = inputs["attention_mask"].size
    return {
        "input_ids": np.asarray(outputs["logits"])[:, -1:].argmax(axis=2),
        "attention_mask": np.ones((1, length + 1), np.int64),
        "position_ids": np.array([[length]]),
    } | kv_cache(outputs)


def chat(load: Load) -> str:
    run, inputs, reply = load("smollm2/model.onnx"), smollm2_prompt(), []
    for _ in range(16):
        inputs = smollm2_next(inputs, run(inputs))
        reply.append(inputs["input_ids"].item())
    return str(tokenizer("smollm2").decode(reply))


def file_types(load: Load) -> str:
    config = json.loads(files.path("magika/config.min.json").read_text())
    png = io.BytesIO()
    pictures.page().save(png, "PNG")
    sources = ["CONTRIBUTING.md", "core/host_tensor.cc", "python/make_wheel.py", ".ci/run"]
    contents = [(files.ROOT / name).read_bytes() for name in sources]
    contents += [png.getvalue(), Path(sys.executable).read_bytes()]

    def both_ends(content: bytes) -> list[int]:
        head = content[: config["block_size"]].lstrip()[: config["beg_size"]]
        tail = content[-config["block_size"] :].rstrip()[-config["end_size"] :]
        missing = config["beg_size"] + config["end_size"] - len(head) - len(tail)
        return [*head, *[config["padding_token"]] * missing, *tail]

    run = load("magika/model.onnx")
    rows = np.array(list(map(both_ends, contents)), np.int32)
    scores = np.concatenate([run({"bytes": part})["target_label"] for part in (rows[:1], rows[1:])])
    return " ".join(config["target_labels_space"][index] for index in scores.argmax(axis=1))
