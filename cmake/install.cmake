# What `cmake --install` copies, and the packages that CPack makes of it.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS stepcast)
install(DIRECTORY configs data DESTINATION ${CMAKE_INSTALL_DATADIR}/stepcast)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY results/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/results PATTERN *.sh EXCLUDE)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/stepcast)
install(DIRECTORY include/stepcast TYPE INCLUDE)
install(TARGETS stepcast_shared EXPORT stepcast INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT stepcast NAMESPACE stepcast:: FILE stepcast-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(stepcast-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/stepcast-config-version.cmake" DESTINATION ${package_dir})

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The Stepcast project")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS gnuplot-nox)
set(CPACK_PACKAGE_DESCRIPTION
    "Predicts a training step's time, pipeline bubble and memory on a cluster, without a GPU.")
include(CPack)
