#pragma once

#include "model/endpoint.hpp"

namespace tailrace {

/// Takes our comments off a target's tables, unless some replication still writes there. Returns how many there were.
size_t remove_table_marks(const Endpoint& target);

}  // namespace tailrace
