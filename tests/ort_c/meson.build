sources = files('../onnx/writer.c', 'client.c', 'initializers.c', 'runs.c', 'sessions.c', 'values.c')
links = [libonnxruntime]

if not meson.is_cross_build()
  test(
    'ort_headers',
    find_program('real_headers.sh'),
    args: [meson.project_source_root(), meson.project_build_root(), get_option('b_sanitize')],
    depends: libonnxruntime,
    timeout: 300,
  )
endif
