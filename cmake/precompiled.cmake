# Precompiles MLIR's headers for every target that uses them, which makes a file of the compiler
# build about three times as fast. Included last, when all targets exist.

function(tb_links_mlir target answer)
  set(found FALSE)
  if(target STREQUAL tb_mlir)
    set(found TRUE)
  elseif(TARGET ${target})
    get_target_property(libraries ${target} LINK_LIBRARIES)
    foreach(library IN LISTS libraries)
      if(NOT found)
        tb_links_mlir(${library} found)
      endif()
    endforeach()
  endif()
  set(${answer} ${found} PARENT_SCOPE)
endfunction()

function(tb_reuse_precompiled folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    tb_links_mlir(${target} uses)
    if(uses)
      target_precompile_headers(${target} REUSE_FROM tb_precompiled)
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    tb_reuse_precompiled(${child})
  endforeach()
endfunction()

set(header ${CMAKE_CURRENT_LIST_DIR}/precompiled.h)
file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(tb_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(tb_precompiled PRIVATE tb_mlir)
target_precompile_headers(tb_precompiled PRIVATE <cmake/precompiled.h>)

# The precompiled file holds this checkout's path. So it stays out of ccache, which is given a sum
# to know it by, and can then still share objects between checkouts.
set_target_properties(tb_precompiled PROPERTIES CXX_COMPILER_LAUNCHER "")
file(SHA256 ${header} sum)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
foreach(extension pch gch)
  file(CONFIGURE OUTPUT CMakeFiles/tb_precompiled.dir/cmake_pch.hxx.${extension}.sum
       CONTENT "${LLVM_PACKAGE_VERSION} ${sum}\n")
endforeach()

get_directory_property(folders SUBDIRECTORIES)
foreach(folder IN LISTS folders)
  tb_reuse_precompiled(${folder})
endforeach()
