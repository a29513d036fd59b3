#include <thread>

#include "apply/collation.hpp"
#include "apply/fit.hpp"
#include "apply_fixture.hpp"
#include "connectors/mysql/target/literals.hpp"

namespace tailrace::apply_test {
namespace {

using doctest::Contains;

/// A table with the rows (1, 10) and (2, 20), whose second column is unique.
struct Stocked : Fixture {
    Stocked() {
        TargetTable definition = make_table("t", {number("id"), number("u"), text("secret")}, 1);
        definition.schema.indexes.push_back({"u", Index::Kind::unique, {{"u"}}});
        definition.secret_columns = {2};
        table = create(definition);
        apply(table, {}, row(1, 10));
        apply(table, {}, row(2, 20));
        target->commit("0");
    }

    static Row row(int64_t id, int64_t unique) { return {id, unique, "hunter2"}; }

    /// Applies each change as a transaction, amid harmless ones, and returns the number of the first that fails.
    std::string conflict(const std::vector<std::pair<Row, Row>>& changes) {
        int64_t filler = 100;
        for (size_t number = 0; number <= changes.size(); ++number) {
            target->begin({.position = "filler"});
            for (int count = 0; count < 30; ++count, ++filler) apply(table, {}, row(filler, filler));
            if (number == changes.size()) break;
            target->begin({.position = std::to_string(number)});
            apply(table, changes[number].first, changes[number].second);
        }
        try {
            target->commit("1");
        } catch (const TransactionError& error) {
            message = error.what();
            CHECK(message.find("hunter2") == std::string::npos);
            CHECK(error.remedy().find("copy the table again: ") != std::string::npos);
            CHECK(read(table) == Rows{row(1, 10), row(2, 20)});
            CHECK(open()->read_recovery().position == "0");
            return error.transaction();
        }
        return "none";
    }

    [[nodiscard]] bool says(const char* words) const { return message.find(words) != std::string::npos; }

    TargetTablePtr table;
    std::string message;
};

TEST_CASE_FIXTURE(Stocked, "an insert that is deleted again still meets the row in its way") {
    CHECK(conflict({{{}, row(1, 11)}, {row(1, 11), {}}}) == "0");
    CHECK(says("insert_exists"));
    CHECK(says("row id=1, at log:0"));
    CHECK(says("source after:  id=1, u=11"));
    CHECK(says("target now:    id=1, u=10"));
}

TEST_CASE_FIXTURE(Stocked, "an update that changes nothing still needs its row") {
    CHECK(conflict({{row(1, 10), row(1, 10)}, {row(3, 30), row(3, 30)}}) == "1");
    CHECK(says("update_missing"));
}

TEST_CASE_FIXTURE(Stocked, "a delete that is inserted again still needs its row, and the first conflict is named") {
    CHECK(conflict({{row(3, 30), {}}, {{}, row(3, 30)}, {{}, row(1, 11)}}) == "0");
    CHECK(says("delete_missing"));
}

TEST_CASE_FIXTURE(Stocked, "a unique value or a key that is taken shows the row that has it") {
    SUBCASE("a value") { CHECK(conflict({{row(1, 10), row(1, 20)}}) == "0"); }
    SUBCASE("a key") { CHECK(conflict({{row(1, 10), row(2, 10)}}) == "0"); }
    CHECK(says("unique_violation"));
    CHECK(says("target now:    id=2, u=20"));
}

TEST_CASE_FIXTURE(Fixture, "a keyless table must have as many copies as are deleted") {
    const TargetTablePtr bag = create(make_table("bag", {number("n"), text("s", "utf8mb4_general_ci")}, 0));
    for (int copy = 0; copy < 200; ++copy) apply(bag, {}, {1, "a"});
    for (const char* spelling : {"A", "A", "A", "A", "a "}) apply(bag, {}, {1, spelling});
    target->commit("0");
    for (int copy = 0; copy < 100; ++copy) apply(bag, {1, "a"}, {});
    apply(bag, {1, "A"}, {});
    target->commit("1");
    const Rows rows = read(bag);
    CHECK(rows.size() == 104);
    CHECK(std::ranges::count(rows, Row{1, "A"}) == 3);
    for (int copy = 0; copy < 4; ++copy) apply(bag, {1, "A"}, {});
    CHECK_THROWS_WITH_AS(target->commit("2"), Contains("delete_missing"), TransactionError);
}

TEST_CASE_FIXTURE(Fixture, "without a unique index, a row found twice does not hide one that is missing") {
    create(make_table("t", {number("id"), number("n")}, 0));
    session().execute("INSERT INTO t VALUES (1, 0), (1, 0)");
    const auto keyed = std::make_shared<const TargetTable>(make_table("t", {number("id"), number("n")}, 1));
    apply(keyed, {1, 0}, {1, 1});
    apply(keyed, {2, 0}, {2, 1});
    CHECK_THROWS_WITH_AS(target->commit("1"), Contains("several rows matched"), TransactionError);
}

TEST_CASE_FIXTURE(Fixture, "an insert takes the source's defaults, or stops where only the source knows one") {
    TargetTable definition = make_table("t", {number("id"), number("seven"), number("none"), number("computed")}, 1);
    definition.schema.columns[1].default_value = {ColumnDefault::Kind::literal, encode({7})};
    definition.schema.columns[3].default_value = {ColumnDefault::Kind::expression, "rand()"};
    const TargetTablePtr table = create(definition);
    target->apply(table, {Op::insert, {}, encode({1, 0, 0, 5}, [](size_t column) { return column % 3 == 0; })});
    target->commit("1");
    CHECK(read(table) == Rows{{1, 7, {}, 5}});
    target->apply(table, {Op::insert, {}, encode({2, 0, 0, 0}, [](size_t column) { return column == 0; })});
    CHECK_THROWS_WITH_AS(target->commit("2"), Contains("leaves out shop.t.computed"), TransactionError);
}

TEST_CASE_FIXTURE(Stocked, "records and ranges come back, and a range is copied once") {
    target->save_record("shop.t", {"", "t"}, "first");
    target->save_record("shop.t", {"", "t"}, "it's \\ second");
    target->commit("1");
    const auto loader = target->open_loader();
    loader->begin("shop.t", 3, "point");
    loader->add(table, encode(row(3, 30)));
    loader->commit();
    loader->begin("shop.t", 4, "point");
    loader->add(table, encode(row(5, 50)));
    CHECK_THROWS_WITH_AS((loader->add(table, encode(row(3, 40))), loader->commit()), Contains("insert_exists"), Error);
    CHECK_THROWS_AS(target->open_loader()->begin("shop.t", 3, "point"), TransientError);

    const Recovery recovery = open()->read_recovery();
    CHECK(recovery.position == "1");
    CHECK(recovery.tables.at("shop.t").state == "it's \\ second");
    CHECK(recovery.tables.at("shop.t").copied_ranges == std::map<size_t, Position>{{3, "point"}});
    CHECK(read(table).size() == 3);
    target->forget_ranges("shop.t");
    target->commit("2");
    CHECK(target->read_recovery().tables.at("shop.t").copied_ranges.empty());
}

TEST_CASE_FIXTURE(Stocked, "a second writer is kept out, and is known while it lives") {
    target->save_record("shop.t", {"", "t"}, "");
    target->commit("1");
    CHECK_THROWS_WITH_AS(open()->lock(), Contains("another process"), Error);
    const auto other = open("other");
    other->lock();
    const std::vector<TableName> tables{{"", "t"}};
    CHECK(other->other_writer(tables) == "test");
    target.reset();
    open()->lock();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    CHECK(other->other_writer(tables) == std::nullopt);
}

TEST_CASE_FIXTURE(Stocked, "a recovery row that another has moved, or of a newer format, is not written over") {
    session().execute("UPDATE tailrace_recovery SET version = version + 1");
    apply(table, {}, row(3, 30));
    CHECK_THROWS_AS(target->commit("1"), TransientError);
    CHECK(read(table).size() == 2);
    session().execute("UPDATE tailrace_recovery SET format = format + 1");
    CHECK_THROWS_WITH_AS(open()->read_recovery(), Contains("format 2"), Error);
}

TEST_CASE_FIXTURE(Stocked, "a loader and the applier take turns") {
    const TargetTablePtr loaded = create(make_table("loaded", {number("id")}, 1));
    std::jthread copier([&, loader = target->open_loader()] {
        for (int64_t range = 0; range < 30; ++range) {
            loader->begin("loaded", range, "point");
            loader->add(loaded, encode({range}));
            loader->commit();
        }
    });
    for (int64_t id = 100; id < 130; ++id) {
        apply(table, {}, row(id, id));
        target->commit(std::to_string(id));
    }
    copier.join();
    CHECK(read(table).size() == 32);
    CHECK(read(loaded).size() == 30);
}

TEST_CASE_FIXTURE(Fixture, "looking at a SQLite target does not create it") {
    if (endpoint.scheme != "sqlite") return;
    const std::vector tables{std::make_shared<const TargetTable>(make_table("t", {number("id")}, 1))};
    const auto looking = open();
    CHECK(looking->check(tables).front().level == Finding::Level::ok);
    CHECK(looking->read_recovery().position.empty());
    CHECK(looking->presence({"", "t"}) == Target::Presence::missing);
    CHECK(std::filesystem::is_empty(std::filesystem::path(endpoint.path).parent_path()));
}

TEST_CASE("a narrower column takes only the values that it keeps") {
    const auto fits = [](const Value& value, TypeKind kind, std::optional<int32_t> scale = {}, uint64_t size = 0) {
        return apply::fits(value, {.kind = kind, .size = size, .scale = scale});
    };
    CHECK(fits(Value::text("-1.500"), TypeKind::decimal, 1));
    CHECK_FALSE(fits(Value::text("1.501"), TypeKind::decimal, 2));
    CHECK_FALSE(fits(Value::float64(1e-7), TypeKind::decimal, 6));
    CHECK_FALSE(fits(Value::integer(150), TypeKind::decimal, -2));
    CHECK(fits(Value::text("2024-02-03 04:05:06.120000"), TypeKind::datetime, 2));
    CHECK_FALSE(fits(Value::text("2024-02-03 04:05:06.120"), TypeKind::datetime, 0));
    CHECK_FALSE(fits(Value::text("2024-02-03 04:05:06"), TypeKind::duration, 0));
    CHECK(fits(Value::text("-838:59:59.00"), TypeKind::duration, 0));
    CHECK(fits(Value::text("2024-02-03 00:00:00.0"), TypeKind::date));
    CHECK_FALSE(fits(Value::text("2024-02-03 00:00:01"), TypeKind::date));
    CHECK(fits(Value::float64(0.1), TypeKind::float32));
    CHECK_FALSE(fits(Value::float64(0.30000000000000004), TypeKind::float32));
    CHECK_FALSE(fits(Value::integer(9007199254740993), TypeKind::float64));
    CHECK(fits(Value::text("é😀"), TypeKind::text, {}, 2));
    CHECK_FALSE(fits(Value::text("ab "), TypeKind::text, {}, 2));
}

TEST_CASE("texts are equal as MySQL's collations have them") {
    const auto equal = [](const char* name, const char* one, const char* other) {
        const apply::Collation collation(name);
        std::string key;
        std::string other_key;
        collation.append_key(key, one);
        collation.append_key(other_key, other);
        return key == other_key;
    };
    CHECK(equal("utf8mb4_general_ci", "Café ", "CAFE"));
    CHECK_FALSE(equal("utf8mb4_general_ci", "ß", "ss"));
    CHECK(equal("utf8mb4_0900_ai_ci", "Łódź", "lodz"));
    CHECK_FALSE(equal("utf8mb4_0900_ai_ci", "a ", "a"));
    CHECK_FALSE(equal("utf8mb4_0900_as_ci", "é", "e"));
    CHECK(equal("utf8mb4_unicode_ci", "ß", "ss"));
    CHECK_FALSE(equal("utf8mb4_unicode_ci", "Łódź", "lodz"));
    CHECK_FALSE(equal("utf8mb4_unicode_ci", "її", "іі"));
    CHECK(equal("utf8mb4_0900_ai_ci", "її", "іі"));
    CHECK_FALSE(equal("utf8mb4_unicode_ci", "a\u00ADb", "ab"));
    CHECK_FALSE(equal("utf8mb4_unicode_ci", "aїb", "їab"));
    CHECK(equal("utf8mb4_unicode_ci", "🍣", "🍺"));
    CHECK_FALSE(equal("utf8mb4_unicode_520_ci", "🍣", "🍺"));
    CHECK(equal("utf8mb4_unicode_ci", "a\u00A0", "a"));
    CHECK_FALSE(equal("utf8mb4_swedish_ci", "å", "a"));
    CHECK(equal("latin1_swedish_ci", "ü", "Y"));
    CHECK(equal("utf8mb4_bin", "a ", "a"));
    CHECK_FALSE(equal("utf8mb4_bin", "A", "a"));
}

TEST_CASE("JSON numbers that MySQL would read as doubles are put back") {
    ByteWriter sql;
    mysql::append_exact_json(sql, R"({"a\"1.10": [1, 0.25, {"w": 12345678901234567890.123}], "p": 1.10, "s": "2.50"})");
    CHECK(sql.view().ends_with(R"(,'$."a\\"1.10"[2]."w"',12345678901234567890.123,'$."p"',1.10))"));
    CHECK(mysql::delicate_numbers(R"([1.0, -7, 18446744073709551615, "x"])").empty());
}

}  // namespace
}  // namespace tailrace::apply_test
