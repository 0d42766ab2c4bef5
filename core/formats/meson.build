core_sources += files('load.c')
foreach format : formats + (has_os ? ['tensor'] : [])
  subdir(format)
endforeach
