cmake_minimum_required(VERSION 4.4)
project(list_events LANGUAGES CXX)

find_package(sed_dist REQUIRED)
add_executable(list_events main.cpp)
target_link_libraries(list_events PRIVATE sed_dist::sed_dist)
