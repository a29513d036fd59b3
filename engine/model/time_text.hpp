#pragma once

#include <cstdint>
#include <string>

namespace tailrace {

/// Since 1970, by this machine's clock.
int64_t microseconds_now();
/// 2024-02-03 04:05:06.120000, in UTC.
std::string time_text(int64_t microseconds);

}  // namespace tailrace
