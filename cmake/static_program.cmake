# link_statically(TARGET) links a program with static libraries where Debian 12 has them.
#
# The loader maps, relocates and initialises every shared library, though most commands call no
# solver. That takes longer than simulating a step, and about 4 MB. The shared library and the
# Python module can't do this, because these archives aren't position-independent.
function(link_statically target)
  set(ceres ceres glog gflags spqr cholmod amd camd ccolamd colamd suitesparseconfig cxsparse gomp)
  set(cbc CbcSolver Cbc Cgl OsiClp Clp Osi CoinUtils)
  set(lapack lapack f77blas blas atlas gfortran)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    list(APPEND lapack quadmath)
  endif()
  set(archives ${ceres} ${cbc} ${lapack} protobuf-lite yaml-cpp boost_iostreams boost_program_options bz2)
  list(TRANSFORM archives REPLACE "(.+)" "-l:lib\\1.a")

  # An archive serves only the objects before it. These come in the order of the folders, which also
  # keeps the code of `run` together, with the inline functions that the tools share.
  get_property(folders GLOBAL PROPERTY folder_libraries)
  foreach(folder IN LISTS folders ITEMS chakra_schemas)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${folder}>)
  endforeach()
  # The shared libraries follow, and the linker drops those that are no longer needed. Those named
  # here serve the archives. libunwind would also take over exceptions, and slow them, if it came
  # before libgcc_s.
  get_target_property(libraries ${target} LINK_LIBRARIES)
  set_property(TARGET ${target} PROPERTY LINK_LIBRARIES
               ${archives} -l:libmetis.so.5 -lgcc_s -lunwind ${libraries})
  target_link_options(${target} PRIVATE LINKER:--as-needed,--gc-sections,-z,pack-relative-relocs)
endfunction()
