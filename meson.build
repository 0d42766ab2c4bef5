project(
  'tenon',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: [
    'c_std=c11',
    'warning_level=2',
    'optimization=2',
    'debug=false',
    'libdir=lib',
    'pkgconfig.relocatable=true',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  cc.get_supported_arguments(
    '-ffp-contract=off', # results must not depend on whether the compiler finds an FMA
    '-fno-math-errno',
    '-ffunction-sections',
    '-fdata-sections',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
    '-Wno-missing-field-initializers',
  ),
  '-DTN_MERGE_TABLES',
  language: 'c',
)
add_project_link_arguments(cc.get_supported_link_arguments('-Wl,--gc-sections'), language: 'c')

is_windows = host_machine.system() == 'windows'
if is_windows
  # GCC keeps the stack aligned to 16 bytes here, but spills wider vectors as if it were to their size.
  if cc.get_id() == 'gcc'
    add_project_arguments('-Wa,-muse-unaligned-vector-move', language: 'c')
  endif
  # The compiler's own libraries would otherwise be DLLs to ship.
  add_project_link_arguments('-static-libgcc', language: 'c')
endif

if get_option('fuzz') # edges alone: tracing comparisons would make the kernels several times slower
  add_project_arguments(
    '-fsanitize-coverage=inline-8bit-counters,pc-table',
    '-fno-sanitize-recover=all',
    '-D__SANITIZE_ADDRESS__', # as GCC does; it keeps the kernels quick to compile
    language: 'c',
  )
endif

# For code that nothing unwinds through. The tables for that would be a twentieth of it.
# Windows requires them.
leaf = is_windows ? [] : cc.get_supported_arguments('-fno-asynchronous-unwind-tables')
# For code that takes little of a run's time.
compact = get_option('optimization') in ['2', '3'] ? cc.get_supported_arguments('-Os') + leaf : []

math = cc.find_library('m', required: false)
if is_windows
  configure_file(
    input: 'config/windows_math.def',
    output: 'libwindows_math.a',
    command: [find_program('dlltool'), '--input-def', '@INPUT@', '--output-lib', '@OUTPUT@'],
  )
  math = declare_dependency(link_args: meson.current_build_dir() / 'libwindows_math.a')
endif
public_include = include_directories('include')

subdir('config')
subdir('core')
subdir('backends')

libtenon_static = static_library(
  'tenon',
  'core/runtime/builtin_plugins.c',
  c_args: '-DTN_LINKED_BACKENDS',
  link_whole: [core, backend_common, backend_parts['interpreter'], backend_parts.get('cpu', [])],
  install: true,
  kwargs: core_part,
)
tenon_static_dep = declare_dependency(link_with: libtenon_static, include_directories: public_include)
if system == 'wasi'
  subdir('tools/js')
endif
if not has_plugins
  meson.override_dependency('tenon', tenon_static_dep)
  subdir_done()
endif

# The shared library, the plugins and the tool are made here so that they land side by side, where the
# library finds its plugins with no help.
plugins = []
foreach name, parts : backend_parts
  plugins += shared_module(
    'tenon_backend_' + name,
    link_whole: parts,
    link_with: backend_common,
    dependencies: math,
    link_args: cc.get_supported_link_arguments('-Wl,--no-undefined'),
    install: true,
    install_dir: is_windows ? get_option('bindir') : get_option('libdir') / 'tenon',
  )
endforeach

libtenon = shared_library(
  'tenon',
  'core/runtime/builtin_plugins.c',
  link_whole: core,
  version: meson.project_version(),
  install: true,
  kwargs: core_part,
)
tenon_dep = declare_dependency(link_with: libtenon, include_directories: public_include)
meson.override_dependency('tenon', tenon_dep, static: false)
meson.override_dependency('tenon', tenon_static_dep, static: true)

if not is_complete
  subdir_done()
endif

subdir('tools/platform')
subdir('tools/install')

# The stand-ins hold all of Tenon, and export none of it. On Windows only the objects can say that.
stand_in_core = declare_dependency(link_with: libtenon_static)
if is_windows
  stand_in_core = declare_dependency(
    dependencies: [core_dependencies, interpreter_dependencies],
    link_with: custom_target(
      input: libtenon_static,
      output: 'libtenon_hidden.a',
      command: [find_program('objcopy'), '--remove-section=.drectve', '@INPUT@', '@OUTPUT@'],
    ),
  )
endif
subdir('tools/tflite_c')
subdir('tools/ort_c')
subdir('tools/text')
libtenon_text = shared_library(
  'tenon_text',
  text_sources,
  c_args: '-D_POSIX_C_SOURCE=200809L',
  dependencies: [tenon_dep, text_dependencies],
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
  install_rpath: origin,
)
tenon_text_dep = declare_dependency(link_with: libtenon_text, dependencies: tenon_dep)
meson.override_dependency('tenon-text', tenon_text_dep)

subdir('tools/cli')
tenon_cli = executable(
  'tenon',
  cli_sources,
  dependencies: [tenon_text_dep, cli_dependencies],
  install: true,
  install_rpath: command_rpath,
)

subdir('tools/python')
subdir('tests')
subdir('tests/fuzz')
