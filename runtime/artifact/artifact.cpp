#include "runtime/artifact/artifact.h"

#include "runtime/artifact/verifier.h"
#include "runtime/support/error.h"

#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iterator>
#include <system_error>

namespace tb::runtime {
namespace {

constexpr size_t kHeaderBytes = sizeof(schema::Header);
constexpr auto kMagic = static_cast<uint64_t>(schema::Format::Magic);
constexpr auto kVersion = static_cast<uint64_t>(schema::Format::Version);

void checkMagic(const std::string& name, std::string_view start) {
  if (start.empty())
    throw Error("{} is empty; it should be an artifact written by `tbc compile`", name);
  if (std::memcmp(start.data(), &kMagic, std::min(start.size(), sizeof kMagic)) == 0)
    return;
  if (name.ends_with(".tb"))
    throw Error("{0} is not an artifact but source code; compile it first: tbc compile {0} -o {1}",
                name, std::filesystem::path(name).filename().replace_extension(".bin").string());
  throw Error("{} is not an artifact; `tbc compile` writes those", name);
}

void checkVersion(const std::string& name, uint64_t version) {
  if (version > kVersion)
    throw Error("{} comes from a newer tbc: it has format version {}, and this program reads "
                "version {}; upgrade, or compile the model again with the matching tbc",
                name, version, kVersion);
  if (version < kVersion)
    throw Error("{} has format version {}, and this program reads version {}; compile it again",
                name, version, kVersion);
}

/// Checks the header, which `start` begins with, against the size of the whole file.
schema::Header parseHeader(const std::string& name, std::string_view start, uint64_t fileBytes) {
  checkMagic(name, start);
  if (start.size() < kHeaderBytes)
    throw Error("{} is truncated: it ends within its header, after {} bytes", name, start.size());
  schema::Header header;
  std::memcpy(static_cast<void*>(&header), start.data(), kHeaderBytes);
  checkVersion(name, header.version());

  if (header.program_bytes() >= FLATBUFFERS_MAX_BUFFER_SIZE)
    throw Error(
        "{} has been altered or damaged: its header gives an impossible size, of 2 GiB or more",
        name);
  const uint64_t expected = kHeaderBytes + header.program_bytes();
  if (fileBytes < expected)
    throw Error("{} is truncated: it has {} of its {} bytes", name, fileBytes, expected);
  if (fileBytes > expected)
    throw Error("{} has been altered or damaged: it has {} bytes, and its header says {}", name,
                fileBytes, expected);
  return header;
}

std::vector<Variable> describeVariables(const schema::Program& program) {
  std::vector<Variable> variables;
  for (const schema::Variable* variable : *program.variables())
    variables.push_back({.index = variables.size(),
                         .name = variable->name()->str(),
                         .role = variable->role(),
                         .dtype = variable->dtype(),
                         .shape = {variable->shape()->begin(), variable->shape()->end()},
                         .frozen = variable->frozen(),
                         .perRank = variable->per_rank(),
                         .limit = variable->limit(),
                         .location = flatbuffers::GetString(variable->location())});
  return variables;
}

} // namespace

Artifact::Artifact(std::string name, const schema::Header& header, std::vector<uint8_t> program)
    : name_(std::move(name)), checksum_(header.checksum()), program_(std::move(program)) {
  if (XXH3_64bits(program_.data(), program_.size()) != checksum_)
    throw Error("{} has been altered or damaged: its checksum does not match; copy or compile it "
                "again",
                name_);
  try {
    verifyProgram(program_);
  } catch (const Error& error) {
    throw Error("{} is malformed: {}", name_, error.what());
  }
  variables_ = describeVariables(this->program());
}

Artifact Artifact::load(const std::filesystem::path& path) {
  std::string name = path.string();
  std::error_code failure;
  const uint64_t fileBytes = std::filesystem::file_size(path, failure);
  if (failure)
    throw Error("cannot read {}: {}", name, failure.message());

  std::ifstream file(path, std::ios::binary);
  auto read = [&](void* destination, size_t bytes) {
    if (!file.read(static_cast<char*>(destination), static_cast<std::streamsize>(bytes)))
      throw Error("cannot read {}: {}", name, std::generic_category().message(errno));
  };
  // The header goes first, so that a huge file of another kind is refused unread.
  std::string start(std::min<uint64_t>(fileBytes, kHeaderBytes), '\0');
  read(start.data(), start.size());
  const schema::Header header = parseHeader(name, start, fileBytes);
  std::vector<uint8_t> program(header.program_bytes());
  read(program.data(), program.size());
  return {std::move(name), header, std::move(program)};
}

Artifact Artifact::fromBytes(std::string_view bytes, std::string name) {
  const schema::Header header = parseHeader(name, bytes, bytes.size());
  bytes.remove_prefix(kHeaderBytes);
  return {std::move(name), header, std::vector<uint8_t>(bytes.begin(), bytes.end())};
}

std::vector<Variable> Artifact::variables(schema::Role role) const {
  std::vector<Variable> matches;
  std::ranges::copy_if(variables_, std::back_inserter(matches),
                       [&](const Variable& variable) { return variable.role == role; });
  return matches;
}

const Variable* Artifact::findVariable(std::string_view name) const {
  const auto match = std::ranges::find(variables_, name, &Variable::name);
  return match == variables_.end() ? nullptr : &*match;
}

const Variable& Artifact::variable(std::string_view name) const {
  if (const Variable* match = findVariable(name))
    return *match;
  throw Error("{} has no variable `{}`", name_, name);
}

bool Artifact::hasEntry(std::string_view name) const {
  return findEntry(*program().targets()->Get(0), name) != nullptr;
}

std::string Artifact::targetNames() const {
  std::string names;
  for (const schema::Target* target : *program().targets())
    names += fmt::format("{}{}", names.empty() ? "" : ", ", target->name()->string_view());
  return names;
}

const schema::Entry* findEntry(const schema::Target& target, std::string_view name) {
  for (const schema::Entry* entry : *target.entries())
    if (entry->name()->string_view() == name)
      return entry;
  return nullptr;
}

} // namespace tb::runtime
