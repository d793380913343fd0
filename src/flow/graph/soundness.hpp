#pragma once

#include "flow/graph/node.hpp"

namespace headrace::flow {

// Whether a node and its inputs fit together as the operators see to it that they do. Its tasks then stay within their
// tiles.
bool is_sound(const Node& node);

}  // namespace headrace::flow
