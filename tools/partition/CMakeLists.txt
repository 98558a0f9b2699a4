tool_library(PUBLIC stepcast_results)
