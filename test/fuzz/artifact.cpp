// Fuzzes the verifier of artifacts, and what the runtime reads from one that has passed.
//
// An input is a program, which is given the right header, since no mutation would find its
// checksum. One that starts like a header is a whole file. No code in it is run.

#include "runtime/artifact/artifact.h"

#include "runtime/data/spec.h"
#include "test/fuzz/target.h"

#include <xxhash.h>

namespace tb::fuzz {
namespace {

using namespace runtime;

std::string withHeader(std::string_view program) {
  const schema::Header header(static_cast<uint64_t>(schema::Format::Magic),
                              static_cast<uint64_t>(schema::Format::Version), program.size(),
                              XXH3_64bits(program.data(), program.size()));
  return std::string(reinterpret_cast<const char*>(&header), sizeof header).append(program);
}

} // namespace

std::vector<std::string> seeds() {
  const std::string program = contentsOf(TB_SEED_PROGRAM);
  return {program, withHeader(program)};
}

void parse(std::string_view input) {
  const Artifact artifact =
      Artifact::fromBytes(input.starts_with("TBP") ? std::string(input) : withHeader(input));
  artifact.targetNames();
  artifact.hasEntry("eval");
  for (const Variable& variable : artifact.variables()) {
    variable.type();
    variable.bytes();
  }
  for (const Purpose purpose : {Purpose::Train, Purpose::Predict})
    for (const InputSpec& spec : dataSpec(artifact.program(), purpose).inputs)
      spec.sampleBytes();
  // Unpacking follows every offset.
  schema::ProgramT unpacked;
  artifact.program().UnPackTo(&unpacked);
}

} // namespace tb::fuzz
