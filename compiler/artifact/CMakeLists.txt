find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

tb_library(tb_artifact_writer LINK tb_transforms tb_schema ${XXHASH_LIBRARY})
target_include_directories(tb_artifact_writer SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(artifact_writer.cpp
  PROPERTIES COMPILE_DEFINITIONS TB_VERSION="${PROJECT_VERSION}")
