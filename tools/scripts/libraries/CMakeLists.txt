# Builds a library of a few plain files, for which its makers' build is absent or does too much.
cmake_minimum_required(VERSION 3.18)
project(plain C)

add_library(${NAME} ${SOURCES})
set_source_files_properties(${SOURCES} PROPERTIES LANGUAGE C) # stb's source is a header
target_include_directories(${NAME} PRIVATE ${INCLUDE})
target_compile_options(${NAME} PRIVATE ${FLAGS})
install(TARGETS ${NAME})
