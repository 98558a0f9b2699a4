find_package(Protobuf CONFIG QUIET) # From version 22 on. Earlier ones need CMake's own module.
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()

# The code that protoc makes of Chakra's schemas. It isn't ours, so it counts as a system library.
set(schemas "${CMAKE_CURRENT_SOURCE_DIR}/chakra")
set(made "${PROJECT_BINARY_DIR}/protobuf")
file(MAKE_DIRECTORY "${made}")
add_custom_command(
  OUTPUT "${made}/schema_v1.pb.cc" "${made}/schema_v1.pb.h" "${made}/schema_v4.pb.cc" "${made}/schema_v4.pb.h"
  COMMAND protobuf::protoc "--cpp_out=${made}" "-I${schemas}" schema_v1.proto schema_v4.proto
  DEPENDS "${schemas}/schema_v1.proto" "${schemas}/schema_v4.proto")
add_library(chakra_schemas STATIC "${made}/schema_v1.pb.cc" "${made}/schema_v4.pb.cc")
set_target_properties(chakra_schemas PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # So lint leaves it.
target_compile_options(chakra_schemas PRIVATE -w)
target_include_directories(chakra_schemas SYSTEM PUBLIC "${made}")
target_link_libraries(chakra_schemas PUBLIC protobuf::libprotobuf-lite)

tool_library(PUBLIC stepcast_results PRIVATE chakra_schemas)
