"""PyTorch networks with seeded random weights, and their export to ONNX."""

from pathlib import Path

import torch

_TOKENS = 512
_VOCABULARY = 30522


def random_input(network: str, batch: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(batch)
    if network == "bert_base":
        return torch.randint(_VOCABULARY, (batch, _TOKENS), generator=generator)
    # Pooling would give plain noise the same features every time, so each image has a tint.
    tint = torch.randn(batch, 3, 1, 1, generator=generator)
    return tint + torch.randn(batch, 3, 224, 224, generator=generator)


def _settle_batch_norms(module: torch.nn.Module, images: torch.Tensor) -> None:
    """Keeps activations near 1, where the default statistics let them vanish or overflow f16."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            # With half of its units off, a random network magnifies rounding at every layer.
            torch.nn.init.uniform_(layer.weight, 0.4, 0.6)
            torch.nn.init.uniform_(layer.bias, 0.3, 0.7)
    with torch.no_grad():
        module.train()(images)


def build(network: str) -> torch.nn.Module:
    """The same weights in every process. `network` is bert_base, or a name in torchvision."""
    if network == "bert_base":
        import transformers  # Both libraries are slow to import.

        torch.manual_seed(0)
        config = transformers.BertConfig(vocab_size=_VOCABULARY)
        bert = transformers.BertModel(config, add_pooling_layer=False)
        # While it is captured, the whole model makes a mask, which rules out FlashAttention.
        module = torch.nn.Sequential(bert.embeddings, bert.encoder)
        for layer in module.modules():
            if isinstance(layer, torch.nn.Linear):
                torch.nn.init.normal_(layer.bias, std=0.02)  # An exporter may drop zeros.
    else:
        import torchvision

        torch.manual_seed(0)
        module = torchvision.models.get_model(network)
        _settle_batch_norms(module, random_input(network, 8))
    return module.eval().requires_grad_(False)


def first_output(module: torch.nn.Module, data: torch.Tensor) -> torch.Tensor:
    outputs = module(data)
    return outputs if isinstance(outputs, torch.Tensor) else outputs[0]


def export(module: torch.nn.Module, example: torch.Tensor, path: Path) -> None:
    """Names the input x, the output y, and x's first dimension batch. That must be above 1."""
    torch.onnx.export(
        module,
        (example,),
        path,
        input_names=["x"],
        output_names=["y"],
        dynamic_shapes=({0: "batch"},),
        dynamo=True,
        verbose=False,
    )
