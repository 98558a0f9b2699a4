# Nearly every file includes these.
set(common_headers <algorithm> <array> <chrono> <cmath> <filesystem> <functional> <map> <memory>
                   <numeric> <optional> <ostream> <set> <string> <variant> <vector> <fmt/format.h>)
file(CONFIGURE OUTPUT generated/empty.cpp CONTENT "")
add_library(precompiled_headers OBJECT EXCLUDE_FROM_ALL "${PROJECT_BINARY_DIR}/generated/empty.cpp")
set_target_properties(precompiled_headers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_precompile_headers(precompiled_headers PRIVATE ${common_headers})
target_link_libraries(precompiled_headers PRIVATE fmt::fmt)

# folder_library(PATH <arguments of target_link_libraries>) builds the folder PATH, such as `sim` or
# `tools/search`, as stepcast_sim or stepcast_search.
#
# Its include path holds a link to that folder alone. So `#include "sim/engine.h"` compiles only in
# a library that links to stepcast_sim, and a dependency in the wrong direction is a build error.
function(folder_library path)
  cmake_path(GET path FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${path}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/(cli/main|cli/fast_allocation|api/public/[a-z_]+)\\.cpp$")
  add_library(stepcast_${name} STATIC ${sources})
  set_property(GLOBAL APPEND PROPERTY folder_libraries stepcast_${name})

  set(include_dir "${PROJECT_BINARY_DIR}/include/${name}")
  cmake_path(GET path PARENT_PATH parent)
  file(MAKE_DIRECTORY "${include_dir}/${parent}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${path}" "${include_dir}/${path}" SYMBOLIC)
  target_include_directories(stepcast_${name} PUBLIC "${include_dir}")
  target_link_libraries(stepcast_${name} PUBLIC Boost::headers fmt::fmt ${ARGN})
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(stepcast_${name} REUSE_FROM precompiled_headers)
  endif()
endfunction()

# The same, for the folder under tools/ whose CMakeLists.txt calls it.
function(tool_library)
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY "${PROJECT_SOURCE_DIR}"
             OUTPUT_VARIABLE path)
  folder_library(${path} ${ARGN})
endfunction()

# folder_registry(TARGET PATTERN HEADER TYPE SUFFIX) lists the files that match PATTERN, so that adding
# one needs no edit elsewhere. With the SUFFIX `layer`, a file mlp.cpp must define `TYPE mlp_layer()`,
# and `const std::vector<TYPE>& all_layers()`, which HEADER declares, returns them in name order.
function(folder_registry target pattern header type suffix)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  if(NOT files)
    return()
  endif()
  list(TRANSFORM files REPLACE "^.*/([a-z0-9_]+)\\.cpp$" "\\1_${suffix}()")
  list(SORT files)
  list(JOIN files ", " calls)
  foreach(call IN LISTS files)
    string(APPEND declarations "${type} ${call};\n")
  endforeach()
  set(generated "${PROJECT_BINARY_DIR}/generated/all_${suffix}s.cpp")
  configure_file("${PROJECT_SOURCE_DIR}/cmake/registry.cpp.in" "${generated}" @ONLY)
  target_sources(${target} PRIVATE "${generated}")
endfunction()
