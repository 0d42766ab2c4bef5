foreach file : [
  '__init__.py',
  '_pybind_state.py',
  'onnxruntime_inference_collection.py',
  'onnxruntime_pybind11_state.py',
]
  python_package += import('fs').copyfile(
    file,
    kwargs: into_wheel + {'install_dir': into_wheel['install_dir'] / 'ort/capi'},
  )
endforeach
