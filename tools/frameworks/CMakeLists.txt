find_package(tomlplusplus REQUIRED)
tool_library(PUBLIC stepcast_results PRIVATE tomlplusplus::tomlplusplus)
