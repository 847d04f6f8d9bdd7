# Defines reticulite::reticulite (shared), reticulite::static and, in a Fortran project, reticulite::fortran.
get_filename_component(_reticulite "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET reticulite::reticulite)
  add_library(reticulite::reticulite SHARED IMPORTED)
  set_target_properties(reticulite::reticulite PROPERTIES
    IMPORTED_LOCATION "${_reticulite}/lib/libreticulite.so.@VERSION@"
    IMPORTED_SONAME "libreticulite.so.@SERIES@"
    INTERFACE_INCLUDE_DIRECTORIES "${_reticulite}/include")

  add_library(reticulite::static STATIC IMPORTED)
  set_target_properties(reticulite::static PROPERTIES
    IMPORTED_LOCATION "${_reticulite}/lib/libreticulite.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_reticulite}/include"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m;@MPI@")
endif()

# A compiled module suits one compiler only, so each project builds its own.
if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET reticulite::fortran)
  add_library(reticulite_fortran STATIC EXCLUDE_FROM_ALL "${_reticulite}/include/reticulite.f90")
  set_target_properties(reticulite_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/reticulite"
    POSITION_INDEPENDENT_CODE ON)
  target_include_directories(reticulite_fortran PUBLIC "${CMAKE_CURRENT_BINARY_DIR}/reticulite")
  target_link_libraries(reticulite_fortran PUBLIC reticulite::reticulite)
  add_library(reticulite::fortran ALIAS reticulite_fortran)
endif()

unset(_reticulite)
