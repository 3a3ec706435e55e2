# The ATen and JSON headers dominate each file's compile time, so they are precompiled.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(sed_precompiled OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(sed_precompiled PRIVATE libtorch nlohmann_json::nlohmann_json Threads::Threads)
target_precompile_headers(sed_precompiled PRIVATE
  <ATen/Parallel.h> <ATen/TensorOperators.h> <ATen/core/Tensor.h> <filesystem> <format> <nlohmann/json.hpp>)

# sed_layer(NAME [TENSORS] [EXCLUDE regex] [USES target...] [WRAPS target...])
#
# Builds the .cpp files below src/NAME, except those whose relative paths match EXCLUDE, into the library sed_NAME.
# USES are its public dependencies, and WRAPS its private third-party ones. TENSORS adds LibTorch. Its include
# directory holds only its own headers, so a file that includes a header of a layer that it does not use fails to
# compile.
function(sed_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "TENSORS" "EXCLUDE" "USES;WRAPS")
  set(include_directory ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${include_directory})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${name} ${include_directory}/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${name}/*.cpp)
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
  endif()
  add_library(sed_${name} STATIC ${sources})
  target_include_directories(sed_${name} PUBLIC ${include_directory})
  target_link_libraries(sed_${name} PUBLIC ${arg_USES} PRIVATE ${arg_WRAPS})
  if(arg_TENSORS)
    target_link_libraries(sed_${name} PUBLIC libtorch)
    if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
      target_precompile_headers(sed_${name} REUSE_FROM sed_precompiled)
    endif()
  endif()
endfunction()

# Adds a layer's .cu files to its library. Without CUDA they are compiled as C++, for the CUDA emulator.
function(sed_cuda_sources name)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${name}/*.cu)
  target_sources(sed_${name} PRIVATE ${files})
  if(SED_CUDA)
    # With warnings as errors, a kernel that spills a register or puts an array into local memory does not build.
    set_source_files_properties(${files} PROPERTIES COMPILE_OPTIONS -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
  else()
    set_source_files_properties(${files} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()

# Compiles the text of configs/*.toml into a target.
function(sed_embed_configurations target)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/configs/*.toml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    file(READ ${file} text)
    string(APPEND entries "      {\"${name}\", R\"toml(${text})toml\"},\n")
  endforeach()
  configure_file(${PROJECT_SOURCE_DIR}/src/config/shipped_configs.cpp.in shipped_configs.cpp @ONLY)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/shipped_configs.cpp)
endfunction()

# Compiles the report's template into a target.
function(sed_embed_page target)
  set(directory ${PROJECT_SOURCE_DIR}/src/report)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${directory}/page.html)
  file(READ ${directory}/page.html page)
  configure_file(${directory}/page_template.h.in generated/report/page_template.h @ONLY)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()
