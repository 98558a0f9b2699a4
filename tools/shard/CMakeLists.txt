find_package(PkgConfig REQUIRED)
pkg_check_modules(cbc REQUIRED IMPORTED_TARGET cbc osi-clp clp osi coinutils) # We call them all.

tool_library(PUBLIC stepcast_results PRIVATE PkgConfig::cbc)
