#pragma once

#include <algorithm>
#include <string_view>

namespace tailrace {

/// Removes and returns what comes before the first `separator`, and drops that too.
inline std::string_view take_until(std::string_view& text, char separator) {
    const std::string_view head = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(text.size(), head.size() + 1));
    return head;
}

}  // namespace tailrace
