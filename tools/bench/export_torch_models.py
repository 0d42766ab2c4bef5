"""Small PyTorch models with random weights: single layers, timm's and transformers'."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from export_cases import Feeds, normal, tokens
from torch import nn
from torch.nn import functional as F


class Calling(nn.Module):  # type: ignore[misc]
    """A module whose result is `function(*layers, *inputs)`."""

    def __init__(self, function: Callable[..., Any], *layers: Any) -> None:
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs: Any) -> Any:
        return self.function(*self.layers, *inputs)


@dataclass
class Model:
    make: Callable[[], Any]
    feeds: Feeds  # the axes on which these differ are left open

    def example(self) -> tuple[Any, ...]:
        return tuple(map(torch.from_numpy, self.feeds[0]))

    def open_axes(self) -> list[list[int]]:
        return [
            [axis for axis in range(first.ndim) if first.shape[axis] != last.shape[axis]]
            for first, last in zip(self.feeds[0], self.feeds[-1], strict=True)
        ]

    def build(self) -> Any:
        """Replaces the initial weights, whose zeros and small values would hide whole branches."""
        torch.manual_seed(0)
        module = self.make()
        with torch.no_grad():
            for name, weight in module.named_parameters():
                if weight.squeeze().ndim > 1:
                    weight.normal_(0, weight.squeeze()[0].numel() ** -0.5)
                elif "bias" in name:
                    weight.normal_(0, 0.1)
                else:
                    weight.uniform_(0.5, 1)
            module.eval()
            for layer in module.modules():
                if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
                    layer.running_mean.normal_(0, 0.1)
                    layer.running_var.uniform_(0.5, 1)
        return module


def chain(make: Callable[[], list[Any]], *shapes: tuple[int, ...]) -> Model:
    return Model(lambda: nn.Sequential(*make()), [[normal(*shape)] for shape in shapes])


def call(function: Callable[..., Any], *shapes: tuple[int, ...]) -> Model:
    return chain(lambda: [Calling(function)], *shapes)


def recurrent(make: Callable[[], Any]) -> Model:
    return chain(lambda: [Calling(lambda layer, x: layer(x)[0], make())], (1, 30, 40), (1, 7, 40))


def unet() -> list[Any]:
    def forward(first: Any, down: Any, up: Any, last: Any, x: Any) -> Any:
        x = first(x).relu()
        y = up(F.leaky_relu(down(F.max_pool2d(x, 2))))
        return last(torch.cat([x, y], 1)).softmax(1)

    first, down = nn.Conv2d(3, 12, 3, padding=1), nn.Conv2d(12, 24, 3, padding=1)
    up, last = nn.ConvTranspose2d(24, 12, 2, 2), nn.Conv2d(24, 5, 3, padding=1)
    return [Calling(forward, first, down, up, last)]


def detector() -> list[Any]:
    def forward(stem: Any, head: Any, x: Any) -> Any:
        a, b = F.silu(stem(x)).chunk(2, 1)
        pooled = F.max_pool2d(b, 5, 1, 2)
        x = torch.cat([a, b, pooled, F.max_pool2d(pooled, 5, 1, 2)], 1)
        boxes, scores = head(F.interpolate(x, scale_factor=2)).flatten(2).split([32, 7], 1)
        sides = boxes.unflatten(1, (4, 8)).softmax(2) * torch.arange(8.0)[:, None]
        return torch.cat([sides.sum(2), scores.sigmoid()], 1)

    return [Calling(forward, nn.Conv2d(3, 32, 3, 4, 1), nn.Conv2d(64, 39, 1))]


def warp(x: Any) -> Any:
    grid = x[:, :2].permute(0, 2, 3, 1).tanh()
    return F.grid_sample(x, grid, padding_mode="border", align_corners=False)


def resize(x: Any) -> Any:
    cubic = F.interpolate(x, (45, 51), mode="bicubic")
    return cubic + F.interpolate(x, (45, 51), mode="bilinear", align_corners=True)


def ranking(x: Any) -> Any:
    values, places = x.topk(10)
    return values.cumsum(1), torch.zeros_like(x).scatter(1, places, values), x.argmax(1)


def statistics(x: Any) -> Any:
    return x.var(1) + x.logsumexp(1) + x.amax(1) + x.norm(dim=1), F.normalize(x).roll(3, 2).flip(1)


def spectrum(x: Any) -> Any:
    bins = torch.stft(x, 256, 128, window=torch.hann_window(256), return_complex=False)
    return (bins.square().sum(-1) + 1).log()


PICTURES = ((2, 3, 48, 48), (1, 3, 36, 52))
MAPS = ((2, 10, 24, 24), (3, 10, 17, 9))
LAYERS = {
    "mlp": chain(
        lambda: [nn.Linear(100, 200), nn.GELU(), nn.Linear(200, 67), nn.ELU(), nn.Linear(67, 3)],
        (16, 100),
        (1, 100),
    ),
    "unet": chain(unet, *PICTURES),
    "detector": chain(detector, *PICTURES),
    "super_resolution": chain(
        lambda: [
            nn.Conv2d(3, 20, 5, padding=2),
            nn.PReLU(20),
            nn.Conv2d(20, 27, 3),
            nn.PixelShuffle(3),
        ],
        *PICTURES,
    ),
    "style": chain(
        lambda: [
            nn.ReflectionPad2d(3),
            nn.Conv2d(3, 16, 7),
            nn.InstanceNorm2d(16, affine=True),
            nn.ReLU(),
            nn.Conv2d(16, 3, 3),
            nn.Tanh(),
        ],
        *PICTURES,
    ),
    "generator": chain(
        lambda: [
            nn.ConvTranspose2d(10, 24, 4, 2, 1),
            nn.GroupNorm(4, 24),
            nn.Mish(),
            nn.ConvTranspose2d(24, 6, 3, 2, 1, 1, groups=3),
        ],
        *MAPS,
    ),
    "atrous": chain(
        lambda: [
            nn.Conv2d(10, 30, 3, 1, 2, 2, 10),
            nn.Hardswish(),
            nn.Conv2d(30, 18, (1, 5), (2, 1), (0, 6), 3, 2),
            nn.AvgPool2d(3, 2, 1, True, False),
        ],
        *MAPS,
    ),
    "vocoder": chain(
        lambda: [
            nn.Conv1d(20, 48, 7, padding=3),
            nn.LeakyReLU(),
            nn.ConvTranspose1d(48, 24, 16, 8, 4),
            nn.Conv1d(24, 24, 3, dilation=5),
            nn.GLU(1),
            nn.Conv1d(12, 1, 7),
        ],
        (1, 20, 50),
        (1, 20, 13),
    ),
    "video": chain(
        lambda: [
            nn.Conv3d(3, 12, 3, padding=1),
            nn.BatchNorm3d(12),
            nn.ReLU(),
            nn.MaxPool3d(2),
            nn.Conv3d(12, 20, (3, 1, 1)),
            nn.AdaptiveAvgPool3d(1),
        ],
        (1, 3, 8, 20, 20),
    ),
    "lstm": recurrent(lambda: nn.LSTM(40, 50, 2, batch_first=True, bidirectional=True)),
    "gru": recurrent(lambda: nn.GRU(40, 72, 2, batch_first=True)),
    "encoder": chain(
        lambda: [nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)], (2, 33, 64)
    ),
    "warp": call(warp, *MAPS),
    "resize": call(resize, *MAPS),
    "ranking": call(ranking, (8, 500), (3, 40)),
    "statistics": call(statistics, (4, 50, 70), (2, 5, 9)),
    "patches": call(lambda x: F.fold(F.unfold(x, 3, 1, 1).sin(), 24, 3, 1, 1), MAPS[0]),
    "spectrum": call(spectrum, (1, 8000)),
}

TIMM: dict[str, dict[str, Any]] = {
    "test_resnet": {},
    "test_byobnet": {},
    "test_convnext": {},
    "test_efficientnet": {},
    "test_efficientnet_gn": {},
    "test_efficientnet_evos": {},
    "test_nfnet": {},
    "test_mambaout": {},
    "test_vit": {"img_size": 96},
    "test_vit3": {"img_size": 96},
    "lcnet_035": {},
    "mobilenetv3_small_050": {},
    "swin_tiny_patch4_window7_224": {
        "img_size": 96,
        "window_size": 6,
        "embed_dim": 24,
        "depths": (2, 2),
        "num_heads": (2, 4),
    },
    "convnextv2_atto": {"depths": (1, 1, 1, 1), "dims": (16, 32, 48, 64)},
    "xcit_nano_12_p16_224": {"depth": 1},
}


def timm_model(name: str, settings: dict[str, Any]) -> Any:
    return importlib.import_module("timm").create_model(name, num_classes=37, **settings)


def transformer(kind: str, settings: dict[str, Any], *input_names: str) -> Any:
    library = importlib.import_module("transformers")
    sizes = {
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "intermediate_size": 112,
        "vocab_size": 128,
        "pad_token_id": 0,
        "use_cache": False,
    }
    config = library.AutoConfig.for_model(kind, **sizes | settings)

    def forward(model: Any, *inputs: Any) -> Any:
        return model(**dict(zip(input_names, inputs, strict=True)))[0]

    return Calling(forward, library.AutoModel.from_config(config))


def text_model(kind: str, **settings: Any) -> Model:
    feeds = []
    for ids in (tokens(2, 40), tokens(3, 11)):
        mask = (ids > 0).astype(ids.dtype)
        mask[1, -4:] = 0
        feeds.append([ids, mask])
    return Model(partial(transformer, kind, settings, "input_ids", "attention_mask"), feeds)


def signal_model(kind: str, name: str, shape: tuple[int, ...], **settings: Any) -> Model:
    return Model(partial(transformer, kind, settings, name), [[normal(*shape)]])


PIXELS = ("pixel_values", (1, 3, 64, 64))
TRANSFORMERS = {
    "bert": text_model("bert"),
    "distilbert": text_model("distilbert", hidden_dim=112),
    "mpnet": text_model("mpnet"),
    "deberta": text_model(
        "deberta-v2", relative_attention=True, pos_att_type=["p2c", "c2p"], position_buckets=16
    ),
    "modernbert": text_model("modernbert", local_attention=16),
    "gpt2": text_model("gpt2"),
    "llama": text_model("llama", num_key_value_heads=2),
    "qwen3": text_model("qwen3", num_key_value_heads=1, head_dim=24),
    "gemma2": text_model("gemma2", num_key_value_heads=2, head_dim=16, sliding_window=8),
    "clip_text": text_model("clip_text_model"),
    "dinov2": signal_model("dinov2", *PIXELS, image_size=96, patch_size=8),
    "segformer": signal_model(
        "segformer",
        *PIXELS,
        hidden_sizes=[8, 16, 24, 32],
        depths=[1] * 4,
        num_attention_heads=[1, 2, 2, 4],
    ),
    "wav2vec2": signal_model(
        "wav2vec2", "input_values", (1, 8000), conv_dim=[32] * 7, num_conv_pos_embeddings=16
    ),
}

MODELS = {
    **LAYERS,
    **{
        name.removeprefix("test_").split("_tiny")[0]: Model(
            partial(timm_model, name, settings), [[normal(1, 3, 96, 96)]]
        )
        for name, settings in TIMM.items()
    },
    **TRANSFORMERS,
}
