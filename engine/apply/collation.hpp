#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

struct UCollator;

namespace tailrace::apply {

/// Equality under one of MySQL's or MariaDB's collations, for targets that compare text by its bytes.
class Collation {
public:
    /// An empty name is byte equality. `system` is as in ColumnType, and matters for one collation.
    explicit Collation(std::string_view name, std::string_view system = {});

    /// Kept for the thread's life, since ICU takes milliseconds to make one.
    static const Collation& named(const std::string& name, const std::string& system = {});

    /// Whether only identical texts are equal.
    [[nodiscard]] bool is_exact() const { return rule_ == Rule::bytes && !pads_; }
    /// Appends bytes that are the same for texts that are equal: exactly so, among those that are certain.
    void append_key(std::string& key, std::string_view text) const;
    /// Whether the servers are known to weigh the text as we do.
    [[nodiscard]] bool is_certain(std::string_view text) const;
    /// Appends bytes that are the same for all texts that are equal, certain or not, and for some others.
    void append_outline(std::string& outline, std::string_view text) const;

private:
    enum class Rule : unsigned char { bytes, case_only, korean_bytes, general, by_table, unicode };
    struct Close {
        void operator()(UCollator* collator) const;
    };

    enum class Certainty : unsigned char { always, for_single_letters, never };

    void open_collator(std::string_view name);
    /// What the letter counts as, if the server's tables lack it or have it otherwise than ICU's; else 0.
    [[nodiscard]] char32_t own_weight(char32_t letter) const;
    void append_unicode_key(std::string& key, std::string_view text) const;

    Rule rule_ = Rule::bytes;
    Certainty certainty_ = Certainty::always;
    /// Spaces at the end do not count.
    bool pads_ = false;
    std::unique_ptr<UCollator, Close> collator_;
    /// For `unicode`: ten times the version of the server's tables.
    int version_ = 0;
    /// For `by_table` and `unicode`: what a letter counts as.
    std::unordered_map<char32_t, std::u32string> weights_;
    /// For `unicode`: the same, for letters that are kept from ICU.
    std::unordered_map<char32_t, std::u32string> apart_;
    /// For `unicode`: see language_letters.
    std::vector<std::pair<std::u16string, std::u16string>> language_;
};

}  // namespace tailrace::apply
