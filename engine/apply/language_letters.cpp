// Found by setting the servers' WEIGHT_STRING under each language against that under none.
#include "apply/language_letters.hpp"

#include <algorithm>
#include <ranges>

namespace tailrace::apply {
namespace {

/// A word of a collation's name, and its groups of equal texts. A group is a letter of its own, unless it starts with
/// what it is equal to. Those of MySQL's `0900` collations are what ICU's rules for the language lack.
constexpr std::pair<std::string_view, std::u16string_view> kLanguages[]{
    {"_croatian_", u"Ć,ć Č,č Đ,đ Š,š Ž,ž Ǆ,ǅ,ǆ,DŽ,Dž,dž Ǉ,ǈ,ǉ,LJ,Lj,lj Ǌ,ǋ,ǌ,NJ,Nj,nj"},
    {"_czech_", u"Č,č Ř,ř Š,š Ž,ž CH,Ch,ch"},
    {"_da_0900_", u"ö=Œ,œ"},
    {"_danish_", u"Ä,Æ,ä,æ Å,å,AA,Aa,aa Ö,Ø,ö,ø,Ő,ő y=Ü,ü,Ű,ű"},
    {"_esperanto_", u"Ĉ,ĉ Ĝ,ĝ Ĥ,ĥ Ĵ,ĵ Ŝ,ŝ Ŭ,ŭ"},
    {"_estonian_", u"Z,z Ä,ä Õ,õ Ö,ö Ü,ü Š,š Ž,ž"},
    {"_german2_", u"ae=Ä,Æ,ä,æ oe=Ö,ö ue=Ü,ü"},
    {"_hungarian_", u"Ö,ö,Ő,ő Ü,ü,Ű,ű"},
    {"_icelandic_", u"Á,á Ä,Æ,ä,æ Å,å É,é Í,í Ð,ð Ó,ó Ö,Ø,ö,ø Ú,ú Ý,ý Þ,þ"},
    {"_la_0900_", u"i=J,j,Ĵ,ĵ u=V,v"},
    {"_latvian_", u"Y,y Č,č Ģ,ģ Ķ,ķ Ļ,ļ Ņ,ņ Ŗ,ŗ Š,š Ž,ž"},
    {"_lithuanian_", u"i=Y,y Č,č Š,š Ž,ž c=CH,Ch,ch"},
    {"_myanmar_", u"\u1036 \u1037 \u1038"},
    {"_nb_0900_", u"e=Ę,ę"},
    {"_nn_0900_", u"e=Ę,ę"},
    {"_persian_", u"\u0621 \u0622 \u0623 \u0624 \u0625 \u0626 \u064B \u064C \u064D \u064E \u064F \u0650 \u06C0"},
    {"_polish_", u"Ó,ó Ą,ą Ć,ć Ę,ę Ł,ł Ń,ń Ś,ś Ź,ź Ż,ż"},
    {"_roman_", u"i=J,j v=U,u"},
    {"_romanian_", u"Â,â Î,î Ă,ă Ş,ş,Ș,ș Ţ,ţ,Ț,ț"},
    {"_sinhala_", u"\u0D82 \u0D83"},
    {"_slovak_", u"Ä,ä Ô,ô Č,č Š,š Ž,ž CH,Ch,ch"},
    {"_slovenian_", u"Č,č Š,š Ž,ž"},
    {"_spanish2_", u"Ñ,ñ CH,Ch,ch LL,Ll,ll"},
    {"_spanish_", u"Ñ,ñ"},
    {"_swedish_", u"Ä,Æ,ä,æ Å,å Ö,Ø,ö,ø y=Ü,ü"},
    {"_turkish_", u"I,ı Ç,ç Ö,ö Ü,ü Ğ,ğ Ş,ş"},
    {"_vietnamese_",
     u"Â,â,Ấ,ấ,Ầ,ầ,Ẩ,ẩ,Ẫ,ẫ,Ậ,ậ Ê,ê,Ế,ế,Ề,ề,Ể,ể,Ễ,ễ,Ệ,ệ Ô,ô,Ố,ố,Ồ,ồ,Ổ,ổ,Ỗ,ỗ,Ộ,ộ Ă,ă,Ắ,ắ,Ằ,ằ,Ẳ,ẳ,Ẵ,ẵ,Ặ,ặ Đ,đ "
     u"Ơ,ơ,Ớ,ớ,Ờ,ờ,Ở,ở,Ỡ,ỡ,Ợ,ợ Ư,ư,Ứ,ứ,Ừ,ừ,Ử,ử,Ữ,ữ,Ự,ự"},
};

/// The first of some code points that are no characters, and that each have a weight of their own in ICU.
constexpr char16_t kFirstOwnLetter = 0xFDD2;

}  // namespace

std::vector<std::pair<std::u16string, std::u16string>> language_letters(std::string_view collation) {
    std::vector<std::pair<std::u16string, std::u16string>> letters;
    char16_t next_own = kFirstOwnLetter;
    for (const auto& [word, groups] : kLanguages) {
        if (collation.find(word) == std::string_view::npos) continue;
        for (const auto part : std::views::split(groups, u' ')) {
            const std::u16string_view group(part.begin(), part.end());
            const size_t sign = group.find(u'=');
            const std::u16string stand_in(sign == std::u16string_view::npos ? std::u16string(1, next_own++)
                                                                            : std::u16string(group.substr(0, sign)));
            for (const auto text : std::views::split(group.substr(sign + 1), u','))
                letters.emplace_back(std::u16string(text.begin(), text.end()), stand_in);
        }
    }
    std::ranges::sort(letters, std::greater(), [](const auto& letter) { return letter.first.size(); });
    return letters;
}

}  // namespace tailrace::apply
