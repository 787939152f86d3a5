#include "test/unit/programs/on_device.h"

#include "runtime/device/element_type.h"

#include <cstring>

using namespace mlir;

namespace tb::test {
namespace {

using reference::Tensor;
using reference::Variables;
using runtime::Artifact;
using runtime::Variable;
using Bytes = std::vector<std::byte>;

Tensor toTensor(const Variable& variable, const Bytes& bytes, Type type) {
  Tensor tensor(type);
  runtime::withElementType(variable.dtype, [&]<typename T>() {
    for (auto [position, scalar] : llvm::enumerate(tensor)) {
      T value;
      std::memcpy(&value, &bytes[position * sizeof(T)], sizeof(T));
      if constexpr (std::is_floating_point_v<T>)
        scalar.real = value;
      else
        scalar.integer = value;
    }
  });
  return tensor;
}

} // namespace

Bytes toBytes(const Variable& variable, const Tensor& tensor) {
  Bytes bytes(variable.bytes());
  runtime::withElementType(variable.dtype, [&]<typename T>() {
    for (auto [position, scalar] : llvm::enumerate(tensor)) {
      const T value =
          tensor.isFloat() ? static_cast<T>(scalar.real) : static_cast<T>(scalar.integer);
      std::memcpy(&bytes[position * sizeof(T)], &value, sizeof(T));
    }
  });
  return bytes;
}

void soil(runtime::Device& device, const Artifact& artifact) {
  for (const Variable& variable : artifact.variables()) {
    const std::byte fill{variable.dtype == schema::DType::Bool ? uint8_t{1} : uint8_t{0xFF}};
    device.write(variable, Bytes(variable.bytes(), fill));
  }
  device.run(kEntry);
}

Memory run(runtime::Device& device, const Artifact& artifact, const Variables& inputs) {
  for (const auto& [name, tensor] : inputs)
    device.write(artifact.variable(name), toBytes(artifact.variable(name), tensor));
  device.run(kEntry);
  Memory memory;
  for (const Variable& variable : artifact.variables())
    memory.push_back(runtime::readBytes(device, variable));
  return memory;
}

Variables decode(const Memory& memory, const Artifact& artifact, const Variables& like) {
  Variables variables;
  for (const auto& [name, tensor] : like) {
    const Variable& variable = artifact.variable(name);
    variables.emplace(name, toTensor(variable, memory[variable.index], tensor.type()));
  }
  return variables;
}

} // namespace tb::test
