# Nearly every file includes these.
set(common_headers <algorithm> <array> <chrono> <cmath> <filesystem> <functional> <map> <memory>
                   <numeric> <optional> <ostream> <set> <string> <variant> <vector> <fmt/format.h>)

# folder_library(NAME <arguments of target_link_libraries>) builds the folder NAME as stepcast_NAME.
#
# Its include path holds a link to that folder alone. So `#include "sim/engine.h"` compiles only in
# a library that links to stepcast_sim, and a dependency in the wrong direction is a build error.
function(folder_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${name}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/(main|fast_allocation)\\.cpp$")
  add_library(stepcast_${name} STATIC ${sources})

  set(include_dir "${PROJECT_BINARY_DIR}/include/${name}")
  file(MAKE_DIRECTORY "${include_dir}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${name}" "${include_dir}/${name}" SYMBOLIC)
  target_include_directories(stepcast_${name} PUBLIC "${include_dir}")
  target_link_libraries(stepcast_${name} ${ARGN})
  list(LENGTH sources count)
  if(count GREATER 15) # Below that, precompiling costs what it saves.
    target_precompile_headers(stepcast_${name} PRIVATE ${common_headers})
  endif()
endfunction()
