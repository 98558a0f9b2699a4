tool_library(PUBLIC stepcast_frameworks PRIVATE Eigen3::Eigen)
