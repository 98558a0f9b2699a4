tool_library(PUBLIC stepcast_traces)
