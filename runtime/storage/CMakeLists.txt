# Older ones sign a request without regard to its x-amz-content-sha256.
find_package(CURL 7.87 REQUIRED GLOBAL)
find_package(OpenSSL REQUIRED GLOBAL COMPONENTS Crypto)
find_package(pugixml REQUIRED GLOBAL)
find_package(Threads REQUIRED)

tb_library(tb_storage LINK tb_checkpoint tb_report CURL::libcurl OpenSSL::Crypto pugixml::pugixml
                           Threads::Threads)
