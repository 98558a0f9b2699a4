find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(stepcast_benchmarks ${sources})
target_include_directories(stepcast_benchmarks PRIVATE ../tests)
target_compile_definitions(stepcast_benchmarks PRIVATE STEPCAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(stepcast_benchmarks PRIVATE fast_allocation stepcast_cli benchmark::benchmark_main)

# What adapters.py compares Python with.
add_executable(library_calls library/calls.cpp)
target_link_libraries(library_calls PRIVATE stepcast::stepcast)
