find_package(benchmark REQUIRED)

add_executable(stepcast_benchmarks simulate_benchmark.cpp planner_benchmark.cpp
                                   sharding_benchmark.cpp trace_benchmark.cpp)
target_link_libraries(stepcast_benchmarks PRIVATE stepcast_cli benchmark::benchmark_main)
