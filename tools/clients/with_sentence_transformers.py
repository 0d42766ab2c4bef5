"""sentence-transformers, with backend="onnx"."""

import onnxruntime
import torch
from client import SENTENCES, Work, serve
from sentence_transformers import SentenceTransformer


def embeddings(threads: int) -> Work:
    torch.set_num_threads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    settings = {"file_name": "onnx/model.onnx", "session_options": options}
    model = SentenceTransformer("Xenova/all-MiniLM-L6-v2", backend="onnx", model_kwargs=settings)
    return lambda: model.encode(SENTENCES, normalize_embeddings=True)


if __name__ == "__main__":
    serve({"embeddings": embeddings})
