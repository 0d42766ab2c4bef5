core_sources += files('load.c')
if has_os
  core_sources += files('sidecars.c')
endif
foreach format : formats + (has_os ? ['tensor'] : [])
  subdir(format)
endforeach
