# The fuzz targets draw and compare graphs with these too.
cli_trial_sources = files(
  'compare.c',
  'conform/draw.c',
  'conform/guard.c',
  'conform/layer_recipes.c',
  'conform/layers.c',
  'conform/special_recipes.c',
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
  'data/array.c',
  'data/classes.c',
  'data/columns.c',
  'data/examples.c',
  'data/folders.c',
  'data/label_document.c',
  'data/labels.c',
  'data/parts.c',
  'data/pbtxt.c',
  'data/source.c',
  'data/table.c',
  'data/text.c',
  'diff.c',
  'drawing.c',
  'generate.c',
  'graphs.c',
  'info.c',
  'inputs.c',
  'language.c',
  'main.c',
  'media/image.c',
  'media/sound.c',
  'missing.c',
  'options.c',
  'predictions.c',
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
  tools_platform,
  dependency('libcjson'),
  declare_dependency(compile_args: '-D_POSIX_C_SOURCE=200809L', include_directories: '.'),
]
if system == 'darwin'
  cli_dependencies += cc.find_library('iconv')
endif

# Each of these is optional. Without one, its files get an error that names the library.
cli_readers = []
foreach feature, reader : {
  'csv': ['data', 'libcsv'],
  'yaml': ['data', 'yaml-0.1'],
  'zip': ['data', 'libzip'],
  'png': ['media', 'libpng'],
  'jpeg': ['media', 'libjpeg'],
  'webp': ['media', 'libwebpdemux'],
  'tiff': ['media', 'libtiff-4'],
  'stb': ['media', 'stb'],
  'sndfile': ['media', 'sndfile'],
  'soxr': ['media', 'soxr'],
}
  is_csv = feature == 'csv' # which often has no pkg-config file
  library = dependency(reader[1], include_type: 'system', required: is_csv ? false : get_option(feature))
  if is_csv and (get_option('csv').disabled() or not library.found())
    library = cc.find_library('csv', has_headers: 'csv.h', required: get_option('csv'))
  endif
  if library.found()
    cli_readers += feature
    cli_sources += files(reader[0] / feature + '.c')
    cli_dependencies += [library, declare_dependency(compile_args: '-DHAVE_' + feature.to_upper())]
  endif
endforeach
