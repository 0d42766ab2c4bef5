if get_option('b_sanitize') == 'none' and not get_option('b_coverage') and not meson.is_cross_build()
  test(
    'firmware',
    find_program('firmware.sh'),
    args: [meson.project_source_root(), meson.project_build_root()],
    depends: [plugins, tenon_cli],
    timeout: 600,
  )
endif
