// The Unicode collations are ICU's at the same strength. The older ones give each character one weight, and are
// reproduced by rule or from a table. One that is not known here ignores only letter case: matching too much would
// delete another parent's children.
//
// The servers' rules for a language are not quite ICU's, nor is the way in which they join letters. Such texts are not
// certain, and whoever must be exact asks the source about those that have the same outline.
#include "apply/collation.hpp"

#include <unicode/uchar.h>
#include <unicode/ucol.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <utility>

#include "apply/firm_letters.hpp"
#include "apply/language_letters.hpp"
#include "apply/legacy_collations.hpp"
#include "apply/unicode_exceptions.hpp"
#include "model/decomposer.hpp"
#include "model/error.hpp"

namespace tailrace::apply {
namespace {

/// A word of a collation's name, and ICU's locale for it.
constexpr std::array<std::pair<std::string_view, const char*>, 43> kLocales{{
    {"_de_pb_", "de@collation=phonebook"},
    {"_german2_", "de@collation=phonebook"},
    {"_es_trad_", "es@collation=traditional"},
    {"_spanish2_", "es@collation=traditional"},
    {"_es_", "es"},
    {"_spanish_", "es"},
    {"_sv_", "sv"},
    {"_swedish_", "sv"},
    {"_da_", "da"},
    {"_danish_", "da"},
    {"_nb_", "nb"},
    {"_nn_", "nn"},
    {"_tr_", "tr"},
    {"_turkish_", "tr"},
    {"_pl_", "pl"},
    {"_polish_", "pl"},
    {"_cs_0900", "cs"},
    {"_czech_", "cs"},
    {"_sk_", "sk"},
    {"_slovak_", "sk"},
    {"_sl_", "sl"},
    {"_slovenian_", "sl"},
    {"_hu_", "hu"},
    {"_hungarian_", "hu"},
    {"_ro_", "ro"},
    {"_romanian_", "ro"},
    {"_hr_", "hr"},
    {"_croatian_", "hr"},
    {"_bs_", "hr"},
    {"_sr_latn_", "hr"},
    {"_gl_", "es"},
    {"_eo_", "eo"},
    {"_esperanto_", "eo"},
    {"_is_", "is"},
    {"_icelandic_", "is"},
    {"_et_", "et"},
    {"_estonian_", "et"},
    {"_lv_", "lv"},
    {"_latvian_", "lv"},
    {"_lt_", "lt"},
    {"_lithuanian_", "lt"},
    {"_vi_", "vi"},
    {"_vietnamese_", "vi"},
}};

/// Letters of their own in the tables of Unicode 4, which later ones count as accented or as pairs.
constexpr std::u16string_view kUnicode4Letters = u"&A<æ<<<Æ &D<đ<<<Đ<ð<<<Ð &H<ħ<<<Ħ &L<ŀ<<<Ŀ<ł<<<Ł &O<ø<<<Ø ";

/// Goes to ICU for a letter that has a weight of its own.
constexpr char32_t kStandIn = 0x10FFFD;

/// Ten times the version of Unicode that brought the letter.
int age_of(UChar32 letter) {
    UVersionInfo age{};
    u_charAge(letter, age);
    return (10 * age[0]) + age[1];
}

/// utf8_general_ci: the capital of the letter under its accents. All characters beyond 16 bits are one.
UChar32 general_weight(UChar32 letter) {
    constexpr UChar32 kReplacement = 0xFFFD;
    if (letter > 0xFFFF) return kReplacement;
    if (letter == U'ß') return 'S';
    if (letter == U'ϲ') return U'Σ';
    if (letter == U'й' || letter == U'Й') return U'Й';
    const bool has_accents = (letter >= 0xC0 && letter < 0x500) || (letter >= 0x1E00 && letter < 0x2000);
    icu::UnicodeString parts;
    if (has_accents && u_isalpha(letter) != 0 && decomposer().getRawDecomposition(letter, parts) != 0 &&
        parts.length() > 1 && decomposer().getDecomposition(letter, parts) != 0) {
        letter = parts.char32At(0);
    }
    return std::max(age_of(letter), age_of(u_toupper(letter))) <= kUnicode3 ? u_toupper(letter) : letter;
}

/// gb18030_chinese_ci: the capital, for nearly the pairs that Unicode 5.2 had.
UChar32 case_weight(UChar32 letter) {
    const UChar32 capital = u_toupper(letter);
    if (letter == U'ı' || letter == U'ſ' || letter == U'\u0345') return capital;
    if (letter == U'ᵹ' || letter == U'ᵽ') return letter;
    return u_tolower(capital) == letter && std::max(age_of(letter), age_of(capital)) <= kUnicode52 ? capital : letter;
}

/// MySQL, unlike MariaDB, also takes the second byte of a Hangul syllable for an ASCII letter, and ignores its case.
void append_korean_key(std::string& key, const icu::UnicodeString& letters) {
    std::string bytes(2 * static_cast<size_t>(letters.length()), '\0');
    bytes.resize(letters.extract(0, letters.length(), bytes.data(), bytes.size(), "windows-949"));
    for (const char byte : bytes) key += byte >= 'a' && byte <= 'z' ? static_cast<char>(byte - 'a' + 'A') : byte;
}

/// Each letter counts as the first of its group.
std::unordered_map<char32_t, std::u32string> weights_of(std::u32string_view groups, bool is_phone_book = false) {
    std::unordered_map<char32_t, std::u32string> weights;
    if (is_phone_book) {
        weights = {{U'Ä', U"AE"}, {U'ä', U"AE"}, {U'Ö', U"OE"}, {U'ö', U"OE"},
                   {U'Ü', U"UE"}, {U'ü', U"UE"}, {U'ß', U"SS"}};
    }
    for (char32_t first = ' '; const char32_t letter : groups) {
        if (first == ' ' || letter == ' ') first = letter;
        if (letter != ' ') weights.try_emplace(letter, 1, first);
    }
    return weights;
}

/// A no-break space at the end counts no more than a space.
void remove_padding(icu::UnicodeString& letters, const UCollator* collator) {
    while (letters.length() > 0) {
        const int32_t last = letters.moveIndex32(letters.length(), -1);
        const auto is_like = [&](const UChar* other) {
            return ucol_equal(collator, letters.getBuffer() + last, letters.length() - last, other, -1) != 0;
        };
        if ((letters[last] > ' ' && letters[last] <= '~') || (!is_like(u" ") && !is_like(u""))) return;
        letters.truncate(last);
    }
}

/// Whether a Unicode collation's name has no word for a language.
bool is_for_all_languages(std::string_view name) {
    constexpr std::array kWords{"unicode", "520", "0900", "uca1400", "nopad", "ai", "as", "ci", "cs"};
    // MariaDB's own functions disagree about the one that heeds case and not accents.
    if (name.ends_with("_ai_cs") || name.find("_cs_") != std::string_view::npos) return false;
    return std::ranges::all_of(name | std::views::split('_') | std::views::drop(1), [&](const auto& word) {
        return std::ranges::count(kWords, std::string_view(word.begin(), word.end())) > 0;
    });
}

/// Whether it has 16 bits, and a weight of its own that does not depend on its neighbours.
bool stands_alone(UChar32 letter) {
    // These join others, or the servers take them for other letters, or runs of letters, than ICU does.
    constexpr std::u16string_view kOdd =
        u"\u00B7\u017F\u0387\u0675\u0676\u0677\u0678\u0E33\u0EB3\u20A8\uA785\uFBDD\uFDFA\uFDFC";
    if (letter > 0xFFFF || (U_GET_GC_MASK(letter) & U_GC_M_MASK) != 0) return false;
    const int hangul = u_getIntPropertyValue(letter, UCHAR_HANGUL_SYLLABLE_TYPE);
    return (hangul == U_HST_NOT_APPLICABLE || hangul >= U_HST_LV_SYLLABLE) &&
           kOdd.find(static_cast<char16_t>(letter)) == std::u16string_view::npos &&
           u_hasBinaryProperty(letter, UCHAR_LOGICAL_ORDER_EXCEPTION) == 0;
}

}  // namespace

void Collation::Close::operator()(UCollator* collator) const { ucol_close(collator); }

const Collation& Collation::named(const std::string& name, const std::string& system) {
    thread_local std::map<std::string, std::map<std::string, Collation>> known;
    return known[system].try_emplace(name, name, system).first->second;
}

Collation::Collation(std::string_view name, std::string_view system) {
    const auto has = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
    pads_ = has("_") && !has("_nopad_") && !has("_0900_");
    const bool is_unicode = name.starts_with("utf") || name.starts_with("ucs2") || has("uca1400") || has("_unicode_");
    if (is_unicode ? name.ends_with("_bin") : !name.ends_with("_ci")) return;
    if (name == "euckr_korean_ci" && system == "mysql") {
        rule_ = Rule::korean_bytes;
        return;
    }
    if (!is_unicode) {
        const auto groups = equal_letters(name);
        rule_ = groups ? Rule::by_table : Rule::case_only;
        if (groups) weights_ = weights_of(*groups, has("_german2_"));
        return;
    }
    rule_ = has("_general_") ? Rule::general : Rule::unicode;
    if (has("_mysql500_")) certainty_ = Certainty::never;
    if (rule_ == Rule::general) return;
    certainty_ = is_for_all_languages(name) ? Certainty::for_single_letters : Certainty::never;
    open_collator(name);
}

void Collation::open_collator(std::string_view name) {
    const auto has = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
    const bool heeds_only_letters = name.ends_with("_ci") && !has("_as_");
    if (heeds_only_letters) language_ = language_letters(name);
    const char* locale = "";
    for (const auto& [word, its_locale] : kLocales) {
        if (*locale == '\0' && has(word) && (language_.empty() || has("_0900_"))) locale = its_locale;
    }
    UErrorCode status = U_ZERO_ERROR;
    collator_.reset(ucol_open(locale, &status));
    version_ = kUnicode4;
    for (const auto& [word, version] :
         {std::pair("_520_", kUnicode52), {"_myanmar_", kUnicode52}, {"_0900_", kUnicode9}, {"uca1400", kUnicode14}}) {
        if (has(word)) version_ = version;
    }
    if (collator_ && version_ == kUnicode4) {
        int32_t length = 0;
        const UChar* of_locale = ucol_getRules(collator_.get(), &length);
        const std::u16string rules = std::u16string(kUnicode4Letters).append(of_locale, length);
        collator_.reset(ucol_openRules(rules.c_str(), -1, UCOL_DEFAULT, UCOL_DEFAULT_STRENGTH, nullptr, &status));
    }
    const UColAttributeValue with_accents = name.ends_with("_ci") || has("_w2") ? UCOL_SECONDARY : UCOL_TERTIARY;
    ucol_setAttribute(collator_.get(), UCOL_STRENGTH, has("_as_") || has("_w2") ? with_accents : UCOL_PRIMARY, &status);
    ucol_setAttribute(collator_.get(), UCOL_CASE_LEVEL, name.ends_with("_ai_cs") ? UCOL_ON : UCOL_OFF, &status);
    if (U_FAILURE(status) != 0) throw Error("ICU cannot compare text by " + std::string(name));
    if (!heeds_only_letters) return;
    const UnicodeExceptions exceptions = unicode_exceptions(version_);
    apart_ = weights_of(exceptions.apart);
    weights_ = weights_of(exceptions.alike);
}

char32_t Collation::own_weight(char32_t letter) const {
    // Unicode 4's tables have one weight for all characters beyond 16 bits. Only MySQL's newest take Hangul apart.
    if (version_ == kUnicode4 && letter > 0xFFFF) return kStandIn;
    const bool is_whole_syllable = version_ != kUnicode9 && letter >= U'가' && letter <= U'힣';
    if (is_whole_syllable || letter == kStandIn || age_of(static_cast<UChar32>(letter)) > version_) return letter;
    const auto listed = apart_.find(letter);
    return listed == apart_.end() ? 0 : listed->second.front();
}

void Collation::append_unicode_key(std::string& key, std::string_view text) const {
    auto given = icu::UnicodeString::fromUTF8(text);
    for (const auto& [letter, stand_in] : language_) given.findAndReplace(letter.c_str(), stand_in.c_str());
    icu::UnicodeString letters;
    icu::UnicodeString own_weights;
    for (int32_t at = 0; at < given.length(); at = given.moveIndex32(at, 1)) {
        auto letter = static_cast<char32_t>(given.char32At(at));
        if (const char32_t weight = letter < 0x80 ? 0 : own_weight(letter); weight != 0) {
            own_weights.append(static_cast<UChar32>(weight));
            letter = kStandIn;
        } else if (const auto listed = weights_.find(letter); listed != weights_.end()) {
            letter = listed->second.front();
        }
        letters.append(static_cast<UChar32>(letter));
    }
    if (pads_) remove_padding(letters, collator_.get());
    const auto write_key = [&](size_t start) {
        auto* out = reinterpret_cast<uint8_t*>(key.data() + start);
        const auto room = static_cast<int32_t>(key.size() - start);
        const int32_t needed = ucol_getSortKey(collator_.get(), letters.getBuffer(), letters.length(), out, room);
        key.resize(start + needed);
        return needed <= room;
    };
    const size_t start = key.size();
    key.resize(start + (2 * text.size()) + 1);
    if (!write_key(start)) write_key(start);
    own_weights.toUTF8String(key);
}

bool Collation::is_certain(std::string_view text) const {
    if (certainty_ != Certainty::for_single_letters) return certainty_ == Certainty::always;
    if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return true;
    const auto letters = icu::UnicodeString::fromUTF8(text);
    for (int32_t at = 0; at < letters.length(); ++at) {
        if (!stands_alone(letters.char32At(at))) return false;
    }
    return true;
}

void Collation::append_outline(std::string& outline, std::string_view text) const {
    if (certainty_ == Certainty::always) return append_key(outline, text);
    const auto letters = icu::UnicodeString::fromUTF8(text);
    for (int32_t at = 0; at < letters.length(); at = letters.moveIndex32(at, 1)) {
        const auto letter = static_cast<char32_t>(letters.char32At(at));
        if (letter > 0xFFFF && version_ <= kUnicode4) continue;
        const auto listed = weights_.find(letter);
        outline += firm_letters_in(listed == weights_.end() ? letter : listed->second.front());
    }
}

void Collation::append_key(std::string& key, std::string_view text) const {
    if (pads_) text = text.substr(0, text.find_last_not_of(' ') + 1);
    if (rule_ == Rule::bytes) {
        key += text;
        return;
    }
    if (rule_ == Rule::unicode) {
        append_unicode_key(key, text);
        return;
    }
    const auto letters = icu::UnicodeString::fromUTF8(text);
    if (rule_ == Rule::korean_bytes) {
        append_korean_key(key, letters);
        return;
    }
    icu::UnicodeString weights;
    for (int32_t at = 0; at < letters.length(); at = letters.moveIndex32(at, 1)) {
        const UChar32 letter = letters.char32At(at);
        if (rule_ == Rule::case_only) {
            weights.append(case_weight(letter));
        } else if (rule_ == Rule::general) {
            weights.append(general_weight(letter));
        } else if (const auto listed = weights_.find(letter); listed != weights_.end()) {
            for (const char32_t weight : listed->second) weights.append(static_cast<UChar32>(weight));
        } else {
            weights.append(letter < 0x80 ? u_toupper(letter) : letter);
        }
    }
    weights.toUTF8String(key);
}

}  // namespace tailrace::apply
