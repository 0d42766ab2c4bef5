"""What programs use of onnxruntime.transformers to run a model, rather than to rewrite it."""
