find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tbc ${sources})
target_link_libraries(tbc PRIVATE tb_compiler tb_dsl tb_artifact tb_report tb_support CLI11::CLI11)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS TB_VERSION="${PROJECT_VERSION}")
set_source_files_properties(shipped_models.cpp
  PROPERTIES COMPILE_DEFINITIONS TB_MODELS_DIR="${PROJECT_SOURCE_DIR}/models")
