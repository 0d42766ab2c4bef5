# A sanitized extension would need an interpreter that was built the same way.
if python_package.length() > 0 and get_option('b_sanitize') == 'none'
  test(
    'python',
    find_program('run.sh'),
    env: {'PYTHONPATH': meson.project_build_root() / 'tools/python'},
    depends: [python_package, plugins],
    timeout: 600,
  )
endif
