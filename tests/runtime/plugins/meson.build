foreach name : ['future', 'twins', 'nameless']
  plugins += shared_module('tenon_backend_' + name, 'flawed.c', include_directories: public_include)
endforeach
