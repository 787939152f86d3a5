find_package(fmt REQUIRED GLOBAL)
find_package(nlohmann_json REQUIRED GLOBAL)

tb_library(tb_support LINK tb_schema fmt::fmt nlohmann_json::nlohmann_json)
