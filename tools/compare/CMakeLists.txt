tool_library(PUBLIC stepcast_search)
