find_package(Ceres 2.1 REQUIRED)

tool_library(PUBLIC stepcast_frameworks PRIVATE Ceres::ceres Eigen3::Eigen)
