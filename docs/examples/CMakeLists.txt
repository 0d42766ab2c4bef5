cmake_minimum_required(VERSION 3.16)
project(tenon_example C)

find_package(tenon 0.1 REQUIRED)

add_executable(smallest smallest.c)
target_link_libraries(smallest tenon::tenon)

add_executable(smallest_static smallest.c)
target_link_libraries(smallest_static tenon::static)
