// host-kernels IN.ll OUT.so: compiles NVVM-level IR for the driver stand-in.

#include "test/cuda/host_kernels/compile.h"

#include <fstream>
#include <iostream>
#include <iterator>
#include <stdexcept>

namespace {

void compileFile(const std::string& inputPath, const std::string& outputPath) {
  std::ifstream input(inputPath);
  if (!input)
    throw std::runtime_error("cannot read " + inputPath);
  std::string ir(std::istreambuf_iterator<char>(input), {});
  std::string library = tb::test::compileKernelsForHost(ir);
  if (!(std::ofstream(outputPath, std::ios::binary) << library << std::flush))
    throw std::runtime_error("cannot write " + outputPath);
}

} // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: host-kernels IN.ll OUT.so\n";
    return 2;
  }
  try {
    compileFile(argv[1], argv[2]);
  } catch (const std::exception& error) {
    std::cerr << "host-kernels: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
