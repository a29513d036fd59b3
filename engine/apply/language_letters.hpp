#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tailrace::apply {

/// What a language's Unicode collation, if it ignores case and accents, has otherwise than the rest of our comparison:
/// each text with the one that stands for it, the longest first.
std::vector<std::pair<std::u16string, std::u16string>> language_letters(std::string_view collation);

}  // namespace tailrace::apply
