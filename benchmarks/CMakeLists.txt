find_package(benchmark REQUIRED)

add_executable(stepcast_benchmarks simulate_benchmark.cpp partition_benchmark.cpp
                                   planner_benchmark.cpp sharding_benchmark.cpp trace_benchmark.cpp)
target_include_directories(stepcast_benchmarks PRIVATE ../tests)
target_compile_definitions(stepcast_benchmarks PRIVATE STEPCAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(stepcast_benchmarks PRIVATE stepcast_cli benchmark::benchmark_main)
