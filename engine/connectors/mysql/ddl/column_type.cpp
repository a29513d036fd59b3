#include "connectors/mysql/ddl/column_type.hpp"

#include <algorithm>
#include <array>

#include "connectors/mysql/rows/charset.hpp"

namespace tailrace::mysql::ddl {
namespace {

using Mode = StatementContext::Mode;

struct Alias {
    std::string_view spellings;
    std::string_view name;
    std::string_view charset;
};

// A spelling comes before those that it starts with.
constexpr auto kAliases = std::to_array<Alias>({
    {"int1", "tinyint"},
    {"int2", "smallint"},
    {"int3|middleint", "mediumint"},
    {"int4|integer", "int"},
    {"int8", "bigint"},
    {"dec|numeric|fixed", "decimal"},
    {"float4", "float"},
    {"float8|double precision", "double"},
    {"national varchar|national char varying|national character varying|nchar varchar|nchar varying|nvarchar",
     "varchar", "utf8mb3"},
    {"national char|national character|nchar", "char", "utf8mb3"},
    {"char varying|character varying|varcharacter|varchar2", "varchar"},
    {"character", "char"},
    {"binary", "char", "binary"},
    {"varbinary|raw", "varchar", "binary"},
    {"tinyblob", "tinytext", "binary"},
    {"blob", "text", "binary"},
    {"mediumblob|long varbinary", "mediumtext", "binary"},
    {"longblob", "longtext", "binary"},
    {"long varchar|long varcharacter|long char varying|long character varying|long", "mediumtext"},
    {"clob", "longtext"},
    {"geomcollection", "geometrycollection"},
    {"sql_tsi_year", "year"},
});

struct IntegerType {
    std::string_view name;
    uint64_t bits;
    uint64_t signed_width;
    uint64_t unsigned_width;
};
constexpr auto kIntegers = std::to_array<IntegerType>({{"tinyint", 8, 4, 3},
                                                       {"smallint", 16, 6, 5},
                                                       {"mediumint", 24, 9, 8},
                                                       {"int", 32, 11, 10},
                                                       {"bigint", 64, 20, 20}});

struct LargeObject {
    std::string_view text;
    std::string_view blob;
    uint64_t bytes;
};
constexpr auto kLargeObjects = std::to_array<LargeObject>({{"tinytext", "tinyblob", 0xFF},
                                                           {"text", "blob", 0xFFFF},
                                                           {"mediumtext", "mediumblob", 0xFF'FFFF},
                                                           {"longtext", "longblob", 0xFFFF'FFFF}});

constexpr auto kGeometries =
    std::to_array<std::string_view>({"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring",
                                     "multipolygon", "geometrycollection"});

void read_name(DeclaredType& type, Lexer& lexer) {
    for (const Alias& alias : kAliases) {
        if (lexer.accept(alias.spellings)) {
            type.name = alias.name;
            type.collation.charset = alias.charset;
            return;
        }
    }
    type.name = lower_case(lexer.name());
}

/// Replaces the names whose meaning depends on the flavour, the sql_mode or the length.
void settle_name(DeclaredType& type, const StatementContext& context, bool oracle) {
    constexpr uint64_t kFloatBits = 24;
    if (type.name == "bool" || type.name == "boolean") type = {.name = "tinyint", .length = 1};
    if (type.name == "serial") type = {.name = "bigint", .is_unsigned = true};
    if (type.name == "json" && context.version.mariadb) type = {.name = "longtext", .collation = {"utf8mb4", "bin"}};
    if (type.name == "real") type.name = context.has(Mode::real_as_float) ? "float" : "double";
    if (type.name == "float" && type.length && !type.scale)
        type = {.name = *type.length > kFloatBits ? "double" : "float"};
    if (type.name == "timestamp" && context.has(Mode::maxdb)) type.name = "datetime";
    if (type.name == "number") type.name = type.length ? "decimal" : "double";
    if (oracle && type.name == "date") type.name = "datetime";
    if (oracle && type.name == "text" && type.collation.charset == "binary" && !type.length) type.name = "longtext";
}

std::string with_sign(std::string native, const DeclaredType& declared) {
    if (declared.is_unsigned) native += " unsigned";
    if (declared.zerofill) native += " zerofill";
    return native;
}

ColumnType integer_type(const DeclaredType& declared, const IntegerType& integer, const StatementContext& context) {
    uint64_t width = declared.length.value_or(0);
    if (width == 0) width = declared.is_unsigned ? integer.unsigned_width : integer.signed_width;
    const bool boolean = integer.bits == 8 && width == 1 && !declared.is_unsigned;
    const bool shows_width = !context.mysql_since(80019) || declared.zerofill || boolean;
    return {.kind = TypeKind::integer,
            .size = integer.bits,
            .is_unsigned = declared.is_unsigned,
            .native = with_sign(shows_width ? fmt::format("{}({})", declared.name, width) : declared.name, declared)};
}

ColumnType fractional_type(const DeclaredType& declared) {
    constexpr uint64_t kMostDigits = 255;
    ColumnType type{.size = declared.length.value_or(0),
                    .scale = static_cast<uint32_t>(declared.scale.value_or(0)),
                    .is_unsigned = declared.is_unsigned};
    if (type.size > kMostDigits || declared.scale > kMostDigits) throw NotUnderstood("a number has too many digits");
    if (declared.name == "decimal") {
        type.kind = TypeKind::decimal;
        if (type.size == 0) type.size = 10;
    } else {
        type.kind = declared.name == "float" ? TypeKind::float32 : TypeKind::float64;
    }
    type.native = with_sign(
        type.size == 0 ? declared.name : fmt::format("{}({},{})", declared.name, type.size, type.scale), declared);
    return type;
}

ColumnType clock_type(const DeclaredType& declared, TypeKind kind) {
    const uint64_t digits = declared.length.value_or(0);
    if (digits > 6) throw NotUnderstood("a time has at most 6 digits after the point");
    return {.kind = kind,
            .scale = static_cast<uint32_t>(digits),
            .native = digits == 0 ? declared.name : fmt::format("{}({})", declared.name, digits)};
}

ColumnType string_type(const DeclaredType& declared, const std::string& collation) {
    const bool binary = collation == "binary";
    const CharacterWidth width = character_width(charset_of(collation));
    ColumnType type{.kind = binary ? TypeKind::binary : TypeKind::text, .size = declared.length.value_or(1)};
    if (!binary) {
        type.charset = charset_of(collation);
        type.collation = collation;
    }
    const uint64_t bytes = std::min(declared.length.value_or(0), kLargeObjects.back().bytes) * width.most;
    const auto* large = std::ranges::find(kLargeObjects, declared.name, &LargeObject::text);
    // TEXT(n) is the smallest kind that holds n characters, and outside strict mode so is a VARCHAR that is too long.
    if ((declared.name == "text" && bytes > 0) || (declared.name == "varchar" && bytes > kLargeObjects[1].bytes)) {
        large = std::find_if(kLargeObjects.begin(), kLargeObjects.end() - 1,
                             [&](const LargeObject& kind) { return bytes <= kind.bytes; });
    }
    if (large != kLargeObjects.end()) {
        type.size = large->bytes / width.least;
        type.native = binary ? large->blob : large->text;
    } else {
        type.fixed_length = declared.name == "char";
        type.native = fmt::format("{}{}({})", type.fixed_length ? "" : "var", binary ? "binary" : "char", type.size);
    }
    return type;
}

ColumnType labelled_type(const DeclaredType& declared, const std::string& collation) {
    ColumnType type{.kind = declared.name == "enum" ? TypeKind::enumeration : TypeKind::set,
                    .charset = std::string(charset_of(collation)),
                    .collation = collation};
    std::vector<std::string> labels = declared.labels;
    if (collation != "binary") {
        for (std::string& label : labels) label.erase(label.find_last_not_of(' ') + 1);
    }
    set_labels(type, std::move(labels));
    return type;
}

ColumnType resolve_kind(const DeclaredType& declared, const std::string& collation, const StatementContext& context) {
    const std::string& name = declared.name;
    const auto sized = [&](TypeKind kind, uint64_t usual) {
        const uint64_t size = declared.length.value_or(0) == 0 ? usual : *declared.length;
        return ColumnType{.kind = kind, .size = size, .native = fmt::format("{}({})", name, size)};
    };
    if (const auto* integer = std::ranges::find(kIntegers, name, &IntegerType::name); integer != kIntegers.end()) {
        return integer_type(declared, *integer, context);
    }
    if (name == "decimal" || name == "float" || name == "double") return fractional_type(declared);
    if (name == "char" || name == "varchar" || std::ranges::count(kLargeObjects, name, &LargeObject::text) > 0) {
        return string_type(declared, collation);
    }
    if (name == "enum" || name == "set") return labelled_type(declared, collation);
    if (name == "datetime") return clock_type(declared, TypeKind::datetime);
    if (name == "timestamp") return clock_type(declared, TypeKind::timestamp);
    if (name == "time") return clock_type(declared, TypeKind::duration);
    if (name == "date") return {.kind = TypeKind::date, .native = name};
    if (name == "year") {
        return {.kind = TypeKind::year,
                .native = context.mysql_since(80019) ? name : fmt::format("year({})", declared.length == 2U ? 2 : 4)};
    }
    if (name == "bit") return sized(TypeKind::bit, 1);
    if (name == "vector") return sized(TypeKind::vector, 2048);
    if (name == "json") return {.kind = TypeKind::json, .native = name};
    if (name == "uuid") return {.kind = TypeKind::uuid, .native = name};
    if (name == "inet4" || name == "inet6") {
        return {.size = name == "inet4" ? 15U : 45U, .charset = "ascii", .collation = "ascii_bin", .native = name};
    }
    if (std::ranges::count(kGeometries, name) > 0) {
        const bool shortened = name == "geometrycollection" && context.mysql_since(80011);
        return {.kind = TypeKind::geometry, .native = shortened ? "geomcollection" : name};
    }
    throw NotUnderstood(fmt::format("unknown column type \"{}\"", name));
}

}  // namespace

DeclaredType DeclaredType::parse(Lexer& lexer) {
    bool oracle = lexer.context().version.mariadb && lexer.context().has(Mode::oracle);
    if (lexer.accept("mariadb_schema .")) oracle = false;
    if (lexer.accept("oracle_schema .")) oracle = true;

    DeclaredType type;
    read_name(type, lexer);
    if (lexer.accept("(")) {
        if (type.name == "enum" || type.name == "set") {
            for (bool more = true; more; more = lexer.accept(",")) type.labels.push_back(lexer.bytes());
        } else {
            type.length = lexer.number();
            if (lexer.accept(",")) type.scale = lexer.number();
        }
        lexer.expect(")");
    }
    settle_name(type, lexer.context(), oracle);
    return type;
}

bool DeclaredType::accept_modifier(Lexer& lexer) {
    if (lexer.accept("unsigned")) {
        is_unsigned = true;
    } else if (lexer.accept("zerofill")) {
        is_unsigned = zerofill = true;
    } else if (lexer.accept("binary")) {
        collation.collation = "bin";
    } else if (lexer.accept("ascii")) {
        collation.charset = "latin1";
    } else if (lexer.accept("unicode")) {
        collation.charset = "ucs2";
    } else if (lexer.accept("byte")) {
        collation.charset = "binary";
    } else {
        return lexer.accept("signed") || collation.accept(lexer);
    }
    return true;
}

ColumnType DeclaredType::resolve(std::string_view table_collation, const StatementContext& context) const {
    ColumnType type = resolve_kind(*this, collation.resolve(table_collation, context), context);
    type.system = context.version.system();
    return type;
}

ColumnType converted(const ColumnType& type, const std::string& collation, const StatementContext& context) {
    if (type.collation.empty() || type.collation == "binary" || type.native.starts_with("inet")) return type;
    // Both flavours keep the labels' bytes and read them in the new character set, which garbles them.
    const std::string_view charset = charset_of(collation);
    const bool same_bytes =
        charset == type.charset || (charset == "utf8mb4" && type.charset == "utf8mb3") ||
        (is_ascii(type.native) && character_width(charset).least == 1 && character_width(type.charset).least == 1);
    if (!type.labels.empty() && !same_bytes)
        throw NotUnderstood("CONVERT TO may have changed the labels of an ENUM or a SET");
    DeclaredType declared{
        .name = type.native.substr(0, type.native.find('(')), .length = type.size, .labels = type.labels};
    if (is_large_object(type)) {
        const uint64_t bytes = std::ranges::find(kLargeObjects, type.native, &LargeObject::text)->bytes;
        declared = {.name = "text", .length = bytes / character_width(type.charset).most};
    }
    return declared.resolve(collation, context);
}

void set_labels(ColumnType& type, std::vector<std::string> labels) {
    constexpr std::string_view kSpecial{"'\\\n\r\0", 5};
    constexpr std::array<std::string_view, kSpecial.size()> kEscaped{"''", "\\\\", "\\n", "\\r", "\\0"};
    type.labels = std::move(labels);
    type.native = type.kind == TypeKind::set ? "set(" : "enum(";
    for (const std::string& label : type.labels) {
        type.native += type.native.ends_with('(') ? "'" : ",'";
        for (const char& byte : label) {
            const size_t special = kSpecial.find(byte);
            type.native += special == std::string_view::npos ? std::string_view(&byte, 1) : kEscaped.at(special);
        }
        type.native += '\'';
    }
    type.native += ')';
}

bool is_large_object(const ColumnType& type) { return type.native.ends_with("text") || type.native.ends_with("blob"); }

}  // namespace tailrace::mysql::ddl
