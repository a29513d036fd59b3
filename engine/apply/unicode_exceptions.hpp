#pragma once

#include <string>

namespace tailrace::apply {

/// Ten times the versions of Unicode on whose tables the servers' collations rest.
inline constexpr int kUnicode3 = 30;
inline constexpr int kUnicode4 = 40;
inline constexpr int kUnicode52 = 52;
inline constexpr int kUnicode9 = 90;
inline constexpr int kUnicode14 = 140;

/// Where a version's tables differ from ICU's, when case and accents are ignored. Groups are as for equal_letters.
struct UnicodeExceptions {
    /// Each group is a letter of its own, which ICU takes for another or ignores.
    std::u32string apart;
    /// Each letter counts as the first of its group.
    std::u32string alike;
};

UnicodeExceptions unicode_exceptions(int version);

}  // namespace tailrace::apply
