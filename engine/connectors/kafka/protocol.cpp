#include "connectors/kafka/protocol.hpp"

#include <sodium/crypto_generichash.h>

#include <algorithm>
#include <array>

#include "model/schema_json.hpp"
#include "model/stored_format.hpp"

namespace tailrace {

void fields(auto visit, const Alteration::Origin* /*unused*/) {
    visit("column", &Alteration::Origin::column);
    visit("fill", &Alteration::Origin::fill, json::kHex);
}

namespace kafka {

void fields(auto visit, const Shape* /*unused*/) {
    visit("table", &Shape::table);
    visit("format", &Shape::format);
    visit("avro_types", &Shape::avro_types);
    visit("version", &Shape::version);
}

void fields(auto visit, const Barrier* /*unused*/) {
    visit("id", &Barrier::id);
    visit("partitions", &Barrier::partitions);
    visit("next_shape", &Barrier::next_shape);
    visit("origins", &Barrier::origins);
}

Shape Shape::of(const TargetTable& table, const Settings& settings) {
    TableSchema schema = table.schema;
    schema.foreign_keys.clear();
    schema.relations.clear();
    schema.stamp = {};
    schema.identity.clear();
    schema.row_end.clear();
    for (uint32_t id = 0; Column& column : schema.columns) column.id = ++id;
    Index key{.name = "PRIMARY", .kind = Index::Kind::primary};
    for (const size_t column : table.key) key.parts.push_back({schema.columns[column].name});
    const bool is_keyed = table.key_kind == TargetTable::KeyKind::unique;
    std::erase_if(schema.indexes, [&](const Index& index) {
        return is_keyed && index.unique() &&
               std::ranges::is_permutation(index.parts, key.parts, {}, &IndexPart::column, &IndexPart::column);
    });
    for (Index& index : schema.indexes) {
        if (index.kind == Index::Kind::primary) index.name = "source_key";
        if (index.unique()) index = {index.name, Index::Kind::plain, index.parts};
    }
    if (is_keyed) {
        schema.indexes.insert(schema.indexes.begin(), key);
        for (const size_t column : table.key) {
            ColumnType& type = schema.columns[column].type;
            if (type.kind != TypeKind::text || type.collation.empty()) continue;
            type = {.kind = TypeKind::text, .size = type.size};
        }
    }
    return {std::make_shared<const TableSchema>(std::move(schema)), settings.format, settings.avro_types,
            kKafkaFormat.version};
}

Shape Shape::parse(std::string_view text) {
    constexpr std::string_view kWhat = "a table's definition in Kafka";
    kKafkaFormat.require_known_member(text, "version", kWhat);
    auto shape = json::read<Shape>(text, kWhat);
    if (!shape.table) throw Error("a table's definition in Kafka is empty");
    return shape;
}

std::string Shape::text() const { return json::write(*this); }

std::string Shape::key() const {
    constexpr size_t kBytes = 8;
    const std::string whole = text();
    std::array<unsigned char, crypto_generichash_BYTES_MIN> hash{};
    crypto_generichash(hash.data(), hash.size(), reinterpret_cast<const unsigned char*>(whole.data()), whole.size(),
                       nullptr, 0);
    ByteWriter digits;
    append_hex(digits, {reinterpret_cast<const char*>(hash.data()), kBytes});
    return std::string(digits.view());
}

Barrier Barrier::parse(std::string_view text) { return json::read<Barrier>(text, "a message's header"); }

std::string Barrier::text() const { return json::write(*this); }

}  // namespace kafka
}  // namespace tailrace
