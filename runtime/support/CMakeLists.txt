find_package(fmt REQUIRED GLOBAL)
find_package(nlohmann_json REQUIRED GLOBAL)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

tb_library(tb_support LINK tb_schema fmt::fmt nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})
target_include_directories(tb_support SYSTEM PUBLIC ${XXHASH_INCLUDE_DIR})
