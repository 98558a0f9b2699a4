tool_library(PUBLIC stepcast_results)

if(MPI_CXX_FOUND)
  target_link_libraries(stepcast_sweep PRIVATE MPI::MPI_CXX)
  target_compile_definitions(stepcast_sweep PRIVATE STEPCAST_MPI)
endif()
