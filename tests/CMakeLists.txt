find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(stepcast_tests ${sources})
target_include_directories(stepcast_tests PRIVATE .)
target_compile_definitions(stepcast_tests PRIVATE STEPCAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(stepcast_tests PRIVATE stepcast_cli GTest::gmock rapidcheck fmt::fmt
                                             nlohmann_json::nlohmann_json)
gtest_discover_tests(stepcast_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)

add_test(NAME Install.RunsAPresetFromAnyFolder
         COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh" "${CMAKE_COMMAND}"
                 "${PROJECT_BINARY_DIR}")
