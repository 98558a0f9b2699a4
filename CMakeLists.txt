cmake_minimum_required(VERSION 3.22)
project(stepcast VERSION 0.1.0 DESCRIPTION "A simulator of distributed training" LANGUAGES CXX)

option(CMAKE_UNITY_BUILD "Compile each folder as one unit: quicker from clean, slower after an edit" ON)
option(STEPCAST_TESTS "Build the tests" ON)
option(STEPCAST_BENCHMARKS "Build the benchmarks" ON)
option(STEPCAST_PYTHON "Build the Python module" OFF)
option(STEPCAST_MPI "Spread sweeps over MPI ranks, if MPI is found" ON)
option(STEPCAST_STATIC "Link the programs with Debian 12's static libraries, to start faster" OFF)
option(STEPCAST_TSAN "Build for TSan, which needs the flags of the threads preset" OFF)
option(STEPCAST_WARNINGS_AS_ERRORS "Fail on any compiler warning" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
else()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON) # For editors, which need the real files.
endif()

find_program(ccache ccache)
if(ccache AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without the first setting, ccache skips every file that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros
                                  CCACHE_DEPEND=1 ${ccache})
endif()

# Aggregates leave out the members whose defaults suit. Fused multiply-add would make results
# differ between processors.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                    -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # GCC 12 warns falsely inside std::string.
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options(-Wno-deprecated-declarations) # Raised inside libstdc++ 12 and Boost 1.74.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp") # Lets ccache reuse precompiled headers.
endif()
if(STEPCAST_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()

find_package(absl REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS iostreams program_options)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(nlohmann_json REQUIRED)
find_package(TBB REQUIRED)
find_package(yaml-cpp REQUIRED)
if(NOT TARGET yaml-cpp::yaml-cpp) # Before yaml-cpp 0.8.
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
find_package(Threads REQUIRED)
if(STEPCAST_MPI)
  set(MPI_CXX_SKIP_MPICXX ON) # Only its C interface is used.
  find_package(MPI COMPONENTS CXX)
endif()

include(cmake/folder_library.cmake)

folder_library(core PUBLIC absl::inlined_vector PRIVATE ICU::uc TBB::tbb)
folder_library(topology PUBLIC stepcast_core)
folder_library(collectives PUBLIC stepcast_topology)
folder_library(workload PUBLIC stepcast_core PRIVATE Eigen3::Eigen)
folder_library(sim PUBLIC stepcast_workload stepcast_collectives)
folder_library(formats PUBLIC stepcast_workload nlohmann_json::nlohmann_json yaml-cpp::yaml-cpp
               PRIVATE Boost::iostreams)
folder_library(scenario PUBLIC stepcast_sim stepcast_formats)
folder_library(results PUBLIC stepcast_scenario)

# Each tool names the libraries that it needs in its own folder.
file(GLOB tool_lists CONFIGURE_DEPENDS tools/*/CMakeLists.txt)
foreach(list IN LISTS tool_lists)
  cmake_path(GET list PARENT_PATH folder)
  cmake_path(GET folder FILENAME tool)
  add_subdirectory(tools/${tool})
  list(APPEND tools stepcast_${tool})
endforeach()

folder_library(web PUBLIC stepcast_compare PRIVATE Threads::Threads)
folder_library(api PUBLIC ${tools} stepcast_web)
folder_library(cli PUBLIC stepcast_api PRIVATE Boost::program_options)
target_compile_definitions(stepcast_cli PRIVATE STEPCAST_VERSION="${PROJECT_VERSION}")

# Folders in which each file adds one kind of thing.
folder_registry(stepcast_workload "workload/layers/kinds/*.cpp" workload/layers/layer.h LayerKind layer)
folder_registry(stepcast_workload "workload/optimizers/*.cpp" workload/optimizers/optimizer.h Optimizer optimizer)
folder_registry(stepcast_api "tools/*/commands/*.cpp;api/commands/*.cpp" api/commands.h Command command)

include(cmake/embed.cmake)
embed_presets(stepcast_scenario)
embed_page(stepcast_web)

# The event loop spans several files, whose small functions have to be inlined into each other.
# Reading two fields as one vector, just after one of them was written, stalls the processor.
target_compile_options(stepcast_sim PRIVATE $<$<CONFIG:Release>:-O3 -fno-tree-slp-vectorize>)
# Tests spend little time in these, and sanitized code is slow to optimise.
foreach(folder results web api cli)
  target_compile_options(stepcast_${folder} PRIVATE $<$<CONFIG:Debug>:-O0>)
endforeach()
if(STEPCAST_TSAN)
  foreach(folder formats frameworks traces) # The tests of threads read little.
    target_compile_options(stepcast_${folder} PRIVATE -O0)
  endforeach()
  set_source_files_properties(core/parallel.cpp PROPERTIES COMPILE_DEFINITIONS STEPCAST_TSAN
                                                           COMPILE_OPTIONS -fno-sanitize=thread)
endif()

# For programs to link. Debug builds keep the standard heap, which the sanitizers watch.
add_library(fast_allocation INTERFACE)
if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  find_package(mimalloc REQUIRED)
  target_sources(fast_allocation INTERFACE ${PROJECT_SOURCE_DIR}/cli/fast_allocation.cpp)
  target_link_libraries(fast_allocation INTERFACE mimalloc)
endif()

add_executable(stepcast cli/main.cpp)
target_link_libraries(stepcast PRIVATE fast_allocation stepcast_cli)

# Shared, so that its users need none of our dependencies' headers, and see none of our symbols.
add_library(stepcast_shared SHARED api/public/run.cpp)
add_library(stepcast::stepcast ALIAS stepcast_shared)
set_target_properties(stepcast_shared PROPERTIES OUTPUT_NAME stepcast EXPORT_NAME stepcast
                                                 VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(stepcast_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(stepcast_shared PRIVATE stepcast_api)

if(STEPCAST_PYTHON)
  add_subdirectory(python)
endif()
if(NOT SKBUILD) # A wheel holds only the Python package.
  include(cmake/install.cmake)
endif()

if(STEPCAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(STEPCAST_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()

if(STEPCAST_STATIC)
  include(cmake/static_program.cmake)
  link_statically(stepcast)
  if(STEPCAST_BENCHMARKS)
    link_statically(stepcast_benchmarks)
  endif()
endif()
