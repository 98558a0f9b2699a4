find_package(Ceres 2.1 REQUIRED)

tool_library(PUBLIC stepcast_frameworks stepcast_traces PRIVATE Ceres::ceres Eigen3::Eigen)
