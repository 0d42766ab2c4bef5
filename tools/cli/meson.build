# The fuzz targets draw and compare graphs with these too.
cli_trial_sources = files(
  'compare.c',
  'conform/draw.c',
  'conform/guard.c',
  'conform/layer_recipes.c',
  'conform/layers.c',
  'conform/tensor_recipes.c',
  'conform/trial.c',
  'elements.c',
  'files.c',
  'support.c',
)
cli_sources = cli_trial_sources + files(
  'backends.c',
  'bench.c',
  'build_config.c',
  'cases.c',
  'check.c',
  'conform/conform.c',
  'convert.c',
  'diff.c',
  'drawing.c',
  'graphs.c',
  'info.c',
  'inputs.c',
  'main.c',
  'media/image.c',
  'options.c',
  'profile.c',
  'regions.c',
  'report.c',
  'run.c',
  'session.c',
  'summary.c',
  'train.c',
  'train_guard.c',
  'train_plot.c',
)
cli_dependencies = [
  math,
  dependency('libcjson'),
  declare_dependency(compile_args: '-D_POSIX_C_SOURCE=200809L', include_directories: '.'),
]

# Each of these is optional. Without one, its files get an error that names the library.
cli_readers = {}
foreach feature, library : {'png': 'libpng', 'jpeg': 'libjpeg', 'sndfile': 'sndfile'}
  reader = dependency(library, required: get_option(feature))
  if reader.found()
    cli_readers += {feature: reader}
    cli_sources += files('media' / feature + '.c')
    cli_dependencies += [reader, declare_dependency(compile_args: '-DHAVE_' + feature.to_upper())]
  endif
endforeach
