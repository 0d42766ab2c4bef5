# Turns the options that trim a build into build_config.h.
fs = import('fs')
# The name of the system's files in the platform folders.
system = {'android': 'linux'}.get(host_machine.system(), host_machine.system())
has_os = system != 'none'
has_plugins = has_os and system != 'wasi' # and shared libraries, and programs
if not has_os
  add_project_arguments('-DTN_WITHOUT_STRINGS', language: 'c')
endif
foreach part : ['language', 'training']
  if not get_option(part)
    add_project_arguments('-DTN_WITHOUT_' + part.to_upper(), language: 'c')
  endif
endforeach
formats = get_option('formats')
operators = get_option('operators')
tflite_operators = get_option('tflite_operators')

definitions = ''
foreach line : fs.read('../include/tenon/ops.def').split('#include "')
  if line.startswith('tenon/')
    definitions += fs.read('../include' / line.split('"')[0])
  endif
endforeach
foreach name : operators
  assert(definitions.contains('"@0@"'.format(name)), 'There is no operator called ' + name)
endforeach
assert(
  operators.length() == 0 or not get_option('passes'),
  'Passes may use any operator, so a list of operators needs -Dpasses=false',
)
assert(
  not get_option('training') or ('json' in formats and operators.length() == 0),
  'Training needs the json format and every operator; drop it with -Dtraining=false',
)

config = configuration_data()
foreach macro, names : {'OPERATOR': operators, 'TFLITE_OPERATOR': tflite_operators}
  tests = []
  foreach name : names
    tests += '!__builtin_strcmp(name, "@0@")'.format(name)
  endforeach
  config.set(macro, tests.length() > 0 ? ' || '.join(tests) : '1')
endforeach
switches = {
  'OS': has_os,
  'TFLITE': 'tflite' in formats,
  'ONNX': 'onnx' in formats,
  'JSON': 'json' in formats,
  'FLOAT': 'float' in get_option('types'),
  'QUANTIZED': 'quantized' in get_option('types'),
  'PASSES': get_option('passes'),
  'CPU': get_option('cpu'),
}
# The tools and the tests need everything.
is_complete = get_option('training') and get_option('language') and tflite_operators.length() == 0
foreach macro, wanted : switches
  config.set10(macro, wanted)
  is_complete = is_complete and wanted
endforeach

configure_file(input: 'build_config.h.in', output: 'build_config.h', configuration: config)
config_include = include_directories('.')
