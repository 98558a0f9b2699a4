cmake_minimum_required(VERSION 3.22)
project(stepcast VERSION 0.1.0 DESCRIPTION "A simulator of distributed training" LANGUAGES CXX)

option(CMAKE_UNITY_BUILD "Compile each folder as one unit: quicker from clean, slower after an edit" ON)
option(STEPCAST_TESTS "Build the tests" ON)
option(STEPCAST_BENCHMARKS "Build the benchmarks" ON)
option(STEPCAST_MPI "Spread sweeps over MPI ranks, if MPI is found" ON)
option(STEPCAST_TSAN "Build for TSan, which needs the flags of the threads preset" OFF)
option(STEPCAST_WARNINGS_AS_ERRORS "Fail on any compiler warning" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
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
endif()
if(STEPCAST_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()

find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(cbc REQUIRED IMPORTED_TARGET cbc osi-clp clp osi coinutils) # We call them all.
find_package(Protobuf CONFIG QUIET) # From version 22 on. Earlier ones need CMake's own module.
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(TBB REQUIRED)
find_package(ZLIB REQUIRED)
find_package(yaml-cpp REQUIRED)
if(NOT TARGET yaml-cpp::yaml-cpp) # Before yaml-cpp 0.8.
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
if(STEPCAST_MPI)
  set(MPI_CXX_SKIP_MPICXX ON) # Only its C interface is used.
  find_package(MPI COMPONENTS CXX)
endif()

include(cmake/folder_library.cmake)

folder_library(core PRIVATE Boost::headers fmt::fmt)
folder_library(topology PUBLIC stepcast_core PRIVATE Boost::headers fmt::fmt)
folder_library(collectives PUBLIC stepcast_topology PRIVATE Boost::headers fmt::fmt)
folder_library(workload PUBLIC stepcast_core PRIVATE Boost::headers Eigen3::Eigen fmt::fmt)
folder_library(sim PUBLIC stepcast_workload stepcast_collectives PRIVATE Boost::headers fmt::fmt)
# The event loop spans several files, whose small functions have to be inlined into each other.
set_target_properties(stepcast_sim PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Reading two fields as one vector, just after one of them was written, stalls the processor.
target_compile_options(stepcast_sim PRIVATE $<$<CONFIG:Release>:-O3 -fno-tree-slp-vectorize>)
include(cmake/chakra_schemas.cmake)
folder_library(formats PUBLIC stepcast_workload PRIVATE chakra_schemas fmt::fmt
               nlohmann_json::nlohmann_json yaml-cpp::yaml-cpp ZLIB::ZLIB)
folder_library(scenario PUBLIC stepcast_sim stepcast_formats PRIVATE Boost::headers fmt::fmt yaml-cpp::yaml-cpp)
folder_library(planner PUBLIC stepcast_scenario PRIVATE Boost::headers Eigen3::Eigen fmt::fmt
               PkgConfig::cbc TBB::tbb)
if(MPI_CXX_FOUND)
  target_link_libraries(stepcast_planner PRIVATE MPI::MPI_CXX)
  set_source_files_properties(planner/sweep/team.cpp PROPERTIES COMPILE_DEFINITIONS STEPCAST_MPI)
endif()
if(STEPCAST_TSAN)
  target_compile_options(stepcast_formats PRIVATE -O0) # The tests of threads read little.
  set_source_files_properties(planner/parallel.cpp PROPERTIES COMPILE_DEFINITIONS STEPCAST_TSAN
                                                              COMPILE_OPTIONS -fno-sanitize=thread)
endif()
folder_library(results PUBLIC stepcast_planner PRIVATE Boost::headers fmt::fmt nlohmann_json::nlohmann_json)
folder_library(cli PUBLIC stepcast_results PRIVATE Boost::program_options fmt::fmt)
target_compile_definitions(stepcast_cli PRIVATE STEPCAST_VERSION="${PROJECT_VERSION}")

# Tests spend little time in these, and sanitized code is slow to optimise.
target_compile_options(stepcast_results PRIVATE $<$<CONFIG:Debug>:-O0>)
target_compile_options(stepcast_cli PRIVATE $<$<CONFIG:Debug>:-O0>)

include(cmake/embed_presets.cmake)
embed_presets(stepcast_scenario)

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
add_library(stepcast_api SHARED api/run.cpp)
add_library(stepcast::stepcast ALIAS stepcast_api)
set_target_properties(stepcast_api PROPERTIES OUTPUT_NAME stepcast EXPORT_NAME stepcast
                                              VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(stepcast_api PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(stepcast_api PRIVATE stepcast_results)

include(cmake/install.cmake)

if(STEPCAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(STEPCAST_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
