examples = []
foreach name : ['fine_tune', 'generate', 'smallest', 'streaming', 'threads', 'while_loop']
  examples += executable(
    name,
    '../../docs/examples' / name + '.c',
    dependencies: [tenon_text_dep, tools_threads],
  )
endforeach

if not meson.is_cross_build()
  folders = [meson.project_source_root(), meson.project_build_root()]
  test('examples', find_program('examples.sh'), args: folders, depends: [examples, plugins])
  # A program that links a sanitized library needs the same flags, which no package file gives.
  if get_option('b_sanitize') == 'none' and not get_option('b_coverage')
    test(
      'install',
      find_program('install.sh'),
      args: [folders, get_option('prefix'), get_option('libdir')],
      depends: [plugins, tenon_cli, libtenon_static, libtensorflowlite_c, libonnxruntime],
      timeout: 300,
    )
  endif
endif
