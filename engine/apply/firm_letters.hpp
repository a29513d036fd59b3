#pragma once

#include <string>

namespace tailrace::apply {

/// Of the letters that a character stands for, those that no language takes for others or joins with others: digits,
/// some consonants and ideographs. It lasts for the thread's life.
const std::string& firm_letters_in(char32_t character);

}  // namespace tailrace::apply
