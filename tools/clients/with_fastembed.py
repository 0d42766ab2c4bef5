"""fastembed, in one process and with workers."""

from typing import Any

from client import SENTENCES, Work, serve
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType

NAME = "Xenova/all-MiniLM-L6-v2"


def _load(threads: int) -> Any:
    TextEmbedding.add_custom_model(
        NAME, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=NAME), dim=384
    )
    return TextEmbedding(NAME, threads=threads)


def embeddings(threads: int) -> Work:
    model = _load(threads)
    return lambda: list(model.embed(SENTENCES, batch_size=32))


def workers(threads: int) -> Work:
    model = _load(threads)
    return lambda: list(model.embed(SENTENCES, batch_size=16, parallel=2))


if __name__ == "__main__":
    serve({"embeddings": embeddings, "workers": workers})
