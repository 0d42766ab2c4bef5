# Builds a library of a few plain files, for which its makers' build is absent or does too much.
cmake_minimum_required(VERSION 3.18)
project(plain C)

if(SOURCES MATCHES "\\.h$") # as stb's is
  configure_file(${SOURCES} implementation.c COPYONLY)
  set(SOURCES implementation.c)
endif()
add_library(${NAME} ${SOURCES})
target_include_directories(${NAME} PRIVATE ${INCLUDE})
target_compile_options(${NAME} PRIVATE ${FLAGS})
install(TARGETS ${NAME})
