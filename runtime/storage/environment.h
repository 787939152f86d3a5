#pragma once

#include <initializer_list>
#include <string>

namespace tb::runtime::storage {

/// The value of the first of these variables that has one, without the blanks around it. Throws if
/// it holds a control character, which could end a header. No message shows a value.
std::string firstVariable(std::initializer_list<const char*> names);

/// The same for the address of a server, which comes without a final slash.
std::string endpointVariable(std::initializer_list<const char*> names);

} // namespace tb::runtime::storage
