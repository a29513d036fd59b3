#include "apply/firm_letters.hpp"

#include <fmt/core.h>
#include <unicode/coleitr.h>
#include <unicode/tblcoll.h>
#include <unicode/uniset.h>
#include <unicode/usetiter.h>

#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "model/error.hpp"

namespace tailrace::apply {
namespace {

/// The weights of the text's letters, with no heed to case or accents.
std::vector<uint32_t> primary_weights(const icu::UnicodeString& text) {
    using Elements = icu::CollationElementIterator;
    constexpr int32_t kContinues = 0xC0;
    UErrorCode status = U_ZERO_ERROR;
    thread_local const icu::RuleBasedCollator root(u"", status);
    const std::unique_ptr<Elements> elements(root.createCollationElementIterator(text));
    if (U_FAILURE(status) != 0 || !elements) throw Error("ICU cannot compare letters");
    std::vector<uint32_t> weights;
    for (int32_t element = 0; (element = elements->next(status)) != Elements::NULLORDER;) {
        const auto half = static_cast<uint32_t>(Elements::primaryOrder(element));
        if ((element & kContinues) == kContinues) {
            weights.back() |= half;
        } else {
            weights.push_back(half << 16);
        }
    }
    return weights;
}

std::unordered_set<uint32_t> firm_weights() {
    UErrorCode status = U_ZERO_ERROR;
    const icu::UnicodeSet letters(u"[0-9bfkmpr βγδζθλμνξπρτφχψ бвдлмнпрстфцшщ א-ת क-ह ค-ฮ か-ん ᄀ-ᄒ 一-龥]", status);
    std::unordered_set<uint32_t> weights;
    for (icu::UnicodeSetIterator letter(letters); letter.next() != 0;)
        weights.insert(primary_weights(letter.getString()).front());
    return weights;
}

}  // namespace

const std::string& firm_letters_in(char32_t character) {
    static const std::unordered_set<uint32_t> kFirm = firm_weights();
    thread_local std::unordered_map<char32_t, std::string> known;
    const auto [place, is_new] = known.try_emplace(character);
    if (!is_new) return place->second;
    // To the servers the rupee's sign is two letters.
    const auto text =
        character == U'₨' ? icu::UnicodeString(u"Rs") : icu::UnicodeString(static_cast<UChar32>(character));
    for (const uint32_t weight : primary_weights(text)) {
        if (kFirm.contains(weight)) place->second += fmt::format("{:x},", weight);
    }
    return place->second;
}

}  // namespace tailrace::apply
