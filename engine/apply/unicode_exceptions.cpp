// Found by setting the servers' WEIGHT_STRING of each letter against ICU 72. cascades.test compares them with the
// servers.
#include "apply/unicode_exceptions.hpp"

namespace tailrace::apply {

UnicodeExceptions unicode_exceptions(int version) {
    UnicodeExceptions exceptions;
    if (version <= kUnicode9) exceptions.apart += U"\u1DE3\uA75A\uA75B \uA9B5 \U000111C9 ";
    if (version <= kUnicode52) {
        exceptions.apart +=
            U"Ѓѓ Її Ќќ Ўў Ѷѷ Ӑӑ Ӓӓ Ӗӗ Ӛӛ Ӝӝ Ӟӟ Ӥӥ Ӧӧ Ӫӫ Ӭӭ Ӱӱ Ӳӳ Ӵӵ Ӹӹ "
            U"\u00AD \u0640 \u07FA \u0F3E \u0F3F \u1680 \u17B4 \u17B5 \u180A \u214D \U00012456 \U00012457 ";
        // ICU ignores the first.
        exceptions.alike += U"\u0001\u06DE\u108D ";
    }
    if (version == kUnicode52) exceptions.apart += U"\u180E ";
    if (version == kUnicode4) {
        exceptions.apart += U"\u0E4C \u0E4D \u0ECC \u0ECD ";
        exceptions.alike += U"1\u09F4 2\u09F5 3\u09F6 4\u09F7 æ\u1D2D ħ\u210F ";
        // Two of Georgian's scripts were the cases of one.
        for (char32_t place = 0; place <= U'Ⴥ' - U'Ⴀ'; ++place) exceptions.alike += {U'ა' + place, U'Ⴀ' + place, U' '};
    }
    return exceptions;
}

}  // namespace tailrace::apply
