find_package(JPEG REQUIRED GLOBAL)
find_package(PNG REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
find_package(ZLIB REQUIRED GLOBAL)

tb_library(tb_data LINK tb_support JPEG::JPEG PNG::PNG Threads::Threads ZLIB::ZLIB)
