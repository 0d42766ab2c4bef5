sources = files(
  'bundle_test.c',
  'cases.c',
  'damage_test.c',
  'generated_test.c',
  'mobile_test.c',
  'reader_test.c',
  'shared_test.c',
  'vast_test.c',
)
