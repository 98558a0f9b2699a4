option(STEPCAST_FUZZ "Build the fuzzer, which needs the flags of the fuzz preset" OFF)

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/fuzz/fuzzer\\.cpp$")
if(STEPCAST_TSAN)
  list(FILTER sources INCLUDE REGEX "/tests/(support/(main|scratch)|api/threads_test)\\.cpp$")
endif()
add_executable(stepcast_tests ${sources})
# A unity build has these four units. Within each, file-local names must be unique.
set_target_properties(stepcast_tests PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE path)
  if(path MATCHES "^(api|cli|docs|results|web|tools/(calibrate|diagnose|frameworks|traces))/")
    set(unit commands)
  elseif(path MATCHES "^(scenario|tools)/")
    set(unit scenarios)
  elseif(path MATCHES "^(fuzz|support)/")
    set(unit support)
  else()
    set(unit parts)
  endif()
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
endforeach()
target_include_directories(stepcast_tests PRIVATE .)
# Their time is spent in the libraries, so optimising them costs more than it saves. The linker keeps
# the first copy of an inline function, so the optimised objects come first.
target_compile_options(stepcast_tests PRIVATE -O0)
foreach(folder core topology collectives workload sim scenario search compare shard partition calibrate formats)
  target_sources(stepcast_tests PRIVATE $<TARGET_OBJECTS:stepcast_${folder}>)
endforeach()
target_precompile_headers(stepcast_tests PRIVATE ${common_headers} <gmock/gmock.h> <nlohmann/json.hpp>
                                                 <rapidcheck.h>)
target_compile_definitions(stepcast_tests PRIVATE STEPCAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(stepcast_tests PRIVATE stepcast_cli stepcast::stepcast GTest::gmock rapidcheck
                                             fmt::fmt nlohmann_json::nlohmann_json TBB::tbb)
gtest_discover_tests(stepcast_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)

# Only the `fuzz` preset can link it. The others compile it on request, and so lint knows its flags.
add_library(fuzzer_entry OBJECT EXCLUDE_FROM_ALL fuzz/fuzzer.cpp)
target_include_directories(fuzzer_entry PUBLIC .)
target_link_libraries(fuzzer_entry PUBLIC stepcast_api)
if(STEPCAST_FUZZ)
  add_executable(stepcast_fuzzer fuzz/parsers.cpp)
  target_compile_definitions(stepcast_fuzzer PRIVATE STEPCAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(stepcast_fuzzer PRIVATE fuzzer_entry -fsanitize=fuzzer)
  target_compile_options(fuzzer_entry PRIVATE -fno-sanitize=fuzzer-no-link)
  target_link_options(stepcast_fuzzer PRIVATE LINKER:--wrap=__sanitizer_cov_trace_cmp8
                                              LINKER:--wrap=__sanitizer_cov_trace_const_cmp8)
endif()

foreach(way prefix TGZ DEB)
  add_test(NAME Install.WorksFromAnyFolder/${way}
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh" "${CMAKE_COMMAND}"
                   "${PROJECT_BINARY_DIR}" ${way})
  set_tests_properties(Install.WorksFromAnyFolder/${way} PROPERTIES SKIP_RETURN_CODE 77
                       RESOURCE_LOCK install LABELS script)
endforeach()

# These need the program as a process of its own. Status 77 means that a tool is missing.
function(add_script_test name script)
  add_test(NAME ${name} COMMAND "${PROJECT_SOURCE_DIR}/${script}" $<TARGET_FILE:stepcast> ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 LABELS script)
endfunction()

add_script_test(Examples.AreCurrent results/examples/refresh.sh --check)
set_tests_properties(Examples.AreCurrent PROPERTIES COST 100) # The longest, so it starts first.
add_script_test(Sweep.ResumesAfterAKill tests/tools/sweep/kill_test.sh)
add_script_test(Outputs.SurviveMishaps tests/cli/mishaps_test.sh)
add_script_test(Sweep.IsTheSameUnderMpi tests/tools/sweep/mpi_test.sh
                $<$<BOOL:${MPI_CXX_FOUND}>:${MPIEXEC_EXECUTABLE}>)
add_script_test(Report.SortsInABrowser tests/results/report_browser_test.sh)

if(STEPCAST_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  foreach(part package server page)
    add_test(NAME Python.${part} COMMAND Python::Interpreter -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}/python/test_${part}.py")
    set_tests_properties(Python.${part} PROPERTIES LABELS script TIMEOUT 900 COST 50 ENVIRONMENT
                         "PYTHONPATH=${PROJECT_BINARY_DIR}/python;STEPCAST=$<TARGET_FILE:stepcast>")
  endforeach()
endif()
