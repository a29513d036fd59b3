#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "connectors/db2/source.hpp"
#include "connectors/informix/records.hpp"
#include "connectors/informix/source.hpp"
#include "connectors/informix/types.hpp"
#include "connectors/oracle/logs.hpp"
#include "connectors/oracle/redo.hpp"
#include "connectors/polled/clock.hpp"
#include "connectors/sqlserver/deferred_updates.hpp"
#include "connectors/sqlserver/source.hpp"
#include "model/spool.hpp"
#include "model/time_text.hpp"

namespace tailrace {
namespace {

std::string form_of(const ColumnType& type, const Value& raw) {
    ByteWriter row;
    polled::ValueForms(Parameters()).write({}, {.type = type}, raw, row);
    ByteReader reader(row.view());
    return describe(read_value(reader));
}

std::string stored_form(int64_t coltype, int64_t collength, std::string_view hex) {
    const ColumnType type = informix::type_of(coltype, collength, "", polled::ValueForms(Parameters())).value();
    const std::string stored = from_hex(hex);
    CHECK(informix::stored_size(type) == stored.size());
    ByteWriter scratch;
    return form_of(type, informix::read_stored(type, stored, scratch));
}

}  // namespace

TEST_CASE("a spool gives back its records from either end, across blocks and cuts") {
    std::mt19937 random(1);
    SpillFile file("");
    std::array<RecordSpool, 2> spools{RecordSpool(file), RecordSpool(file)};
    std::array<std::vector<std::string>, 2> expected;
    for (size_t step = 0; step < 400; ++step) {
        RecordSpool& spool = spools.at(step % 2);
        std::vector<std::string>& records = expected.at(step % 2);
        if (random() % 4 == 0 && !records.empty()) {
            uint64_t offset = spool.size();
            REQUIRE(spool.previous(offset) == records.back());
            spool.truncate(offset);
            records.pop_back();
        } else {
            spool.add(records.emplace_back(random() % (step % 5 == 0 ? 200000 : 9), static_cast<char>(step)));
        }
    }
    for (size_t which = 0; which < spools.size(); ++which) {
        uint64_t offset = 0;
        for (const std::string& record : expected.at(which)) REQUIRE(spools.at(which).next(offset) == record);
        CHECK(offset == spools.at(which).size());
    }
}

TEST_CASE("positions are read and shown as each vendor writes them") {
    const auto shown = [](const polled::Notation& notation, std::string_view text) {
        const auto mark = notation.read(text);
        return mark ? notation.describe(polled::Point{.mark = *mark, .database = "d"}.text()) : "none";
    };
    CHECK(shown(informix::notation(), "89:0x16b4048") == "89:0x16b4048");
    CHECK(shown(informix::notation(), "89:0x100000000") == "none");
    CHECK(shown(sqlserver::notation(), "0x0000002D00000F380003") == "0000002d:00000f38:0003");
    CHECK(shown(sqlserver::notation(), "2024") == "none");
    CHECK(shown(db2::notation(), "0000:0000:0001:0002:0003") == "0000:0000:0000:0000:0000:0001:0002:0003");

    const History& history = db2::notation();
    CHECK(history.contains("10/1/0/d/new", "f/f/0/d/old"));
    CHECK_FALSE(history.contains("f/f/0/d/", "10/1/0/d/"));
    CHECK_FALSE(history.contains("10/1/0/d/", "f/f/0/other/"));
    CHECK_FALSE(history.contains("binlog.000001:4", "binlog.000001:4"));
}

TEST_CASE("a driver's text takes the model's one form, or is refused") {
    using enum TypeKind;
    const auto form = [](const ColumnType& type, std::string_view text) { return form_of(type, Value::text(text)); };
    CHECK(form({decimal, 5, 2}, "-.5") == "'-0.50'");
    CHECK(form({decimal}, "1.20E+2") == "'120'");
    CHECK(form({decimal}, "0.00") == "'0'");
    CHECK(form({uuid}, "{6F9619FF-8B86-D011-B42D-00C04FC964FF}") == "'6f9619ff-8b86-d011-b42d-00c04fc964ff'");
    CHECK(form({timestamp, 0, 1}, "2024-01-01 00:10:00.5000000 +05:45") == "'2023-12-31 18:25:00.5'");
    CHECK(form({float64}, "-Inf") == describe(Value::float64(-INFINITY)));
    CHECK_THROWS_AS(form({decimal, 5, 2}, "0.125"), Error);
    CHECK_THROWS_AS(form({integer, 64}, "9223372036854775808"), Error);
    CHECK_THROWS_AS(form({datetime}, "-4712-01-01 00:00:00"), Error);
    CHECK_THROWS_AS(form({timestamp}, "2024-01-01 00:00:00 Europe/Paris"), Error);
    CHECK_THROWS_AS(form_of({decimal}, Value::float64(0.1)), Error);
}

TEST_CASE("deferred updates are joined only where no key is taken twice") {
    const TableSchema table{.columns = {{.name = "id"}}, .indexes = {{"key", Index::Kind::primary, {{"id"}}}}};
    std::mt19937 random(2);
    size_t joined = 0;
    for (size_t round = 0; round < 200; ++round) {
        std::vector<int64_t> before{1, 2, 3, 4, 5, 6};
        std::vector<int64_t> after{1, 2, 3, 4, 5, 6, 7, 8, 9};
        std::ranges::shuffle(after, random);
        after.resize(before.size());
        std::set<int64_t> keys(before.begin(), before.end());
        const auto key_of = [](RowView row) {
            ByteReader reader(row);
            return read_value(reader).as_integer();
        };
        sqlserver::DeferredUpdates joiner(table, [&](const polled::Place&, const Change& change) {
            if (change.op != Op::insert) REQUIRE(keys.erase(key_of(change.before)) == 1);
            if (change.op != Op::remove) REQUIRE(keys.insert(key_of(change.after)).second);
            joined += change.op == Op::update ? 1 : 0;
        });
        uint64_t command = 0;
        for (const Op op : {Op::remove, Op::insert}) {
            for (size_t i = 0; i < before.size(); ++i) {
                ByteWriter row;
                write_value(row, Value::integer(op == Op::remove ? before[i] : after[i]));
                joiner.add({1, ++command, i}, op == Op::remove ? Change{op, row.view()} : Change{op, {}, row.view()});
            }
        }
        joiner.flush();
        CHECK(keys == std::set<int64_t>(after.begin(), after.end()));
    }
    CHECK(joined > 600);
}

TEST_CASE("LogMiner's statements are read whole, or refused") {
    oracle::RedoParser parser;
    const std::string update =
        R"(update "HR"."EMP" a set a."N" = 'it''s'' where', a."U" = UNISTR('a\00e9\\') || UNISTR('\D83D\DE00') where )"
        R"sql(a."D" = TO_DATE('10-JAN-2012 13:34:43', 'dd-mon-yyyy (hh24)') and a."X" IS NULL and a."F" = 1.5E+000 )sql"
        R"(and a.ROWID = 'AAAHSkAABAAAY6rAAO';)";
    parser.read_change(Op::update, update);
    REQUIRE(parser.set.size() == 2);
    REQUIRE(parser.where.size() == 3);
    CHECK(parser.set[0].data == "it's' where");
    CHECK(parser.set[1].data == "aé\\😀");
    CHECK(parser.where[0].data == "10-JAN-2012 13:34:43");
    CHECK(parser.where[1].kind == oracle::Field::Kind::null);
    CHECK(parser.where[2].data == "1.5E+000");

    parser.read_change(Op::update, R"sql(update "A"."T" set "U" = UNISTR('a\D83D'))sql");
    CHECK(parser.set.at(0).kind == oracle::Field::Kind::unreadable);

    const std::string insert = R"(insert into "A"."T"("B","X","S") values (HEXTORAW('00ff'),Unsupported Type,''))";
    parser.read_change(Op::insert, insert);
    CHECK(parser.set.at(0).data == std::string_view("\0\xff", 2));
    CHECK(parser.set.at(1).kind == oracle::Field::Kind::unreadable);
    for (size_t size = 0; size < insert.size(); ++size) {
        CHECK_THROWS_AS(parser.read_change(Op::insert, std::string_view(insert).substr(0, size)), Error);
    }
    CHECK_THROWS_AS(parser.read_change(Op::remove, R"(delete from "A"."T" where "B" = '1' or "B" = '2')"), Error);
}

TEST_CASE("a commit time from before a change of daylight saving is mended by the source's zone") {
    Parameters parameters;
    const auto mended = [&](const char* time, const char* now) {
        const std::chrono::system_clock::time_point present(std::chrono::microseconds(polled::microseconds_of(now)));
        return time_text(polled::CommitClock(parameters, 60, present).mend(polled::microseconds_of(time), present));
    };
    CHECK_THROWS_AS(mended("2024-10-26 11:00:00.5", "2024-10-28 00:00:00"), Error);
    CHECK_THROWS_AS(mended("2024-10-27 01:59:59", "2024-10-27 01:00:01"), Error);
    CHECK(mended("2024-11-26 11:00:00.5", "2024-11-28 00:00:00") == "2024-11-26 11:00:00.500000");
    CHECK(mended("2024-10-27 01:30:00", "2024-10-27 01:30:01") == "2024-10-27 01:30:00.000000");
    // Its clock went from 02:00 to 03:00 on 31 March, and from 03:00 to 02:00 on 27 October, at 01:00 UTC.
    parameters.set("source_time_zone", "Europe/Paris");
    CHECK(mended("2024-10-26 11:00:00.5", "2024-10-28 00:00:00") == "2024-10-26 10:00:00.500000");
    CHECK(mended("2024-03-30 10:00:00", "2024-04-01 00:00:00") == "2024-03-30 11:00:00.000000");
    CHECK(mended("2024-10-27 00:30:00", "2024-10-27 00:30:01") == "2024-10-27 00:30:00.000000");
    CHECK(mended("2024-10-27 01:30:00", "2024-10-27 01:30:01") == "2024-10-27 01:30:00.000000");
    CHECK(mended("2024-10-27 01:59:59", "2024-10-27 01:00:01") == "2024-10-27 00:59:59.000000");
    parameters.set("source_time_zone", "Europe/Nowhere");
    CHECK_THROWS_AS(mended("2024-10-26 11:00:00", "2024-10-28 00:00:00"), UsageError);
}

TEST_CASE("logs are chosen up to the first that some thread lacks") {
    const std::vector<oracle::RedoThread> threads{{1, true, 1, 900}, {2, true, 250, 800}, {3, false, 1, 50}};
    const std::vector<oracle::LogFile> logs{
        {1, 1, 100, 200, "a"}, {1, 2, 200, 300, "b"}, {1, 4, 400, 999, "d"}, {2, 1, 250, 999, "x"}};
    CHECK(oracle::written_scn(threads) == 799);
    CHECK(oracle::choose_logs(threads, logs, 150, 799, 1).files == std::vector<std::string>{"a"});
    const oracle::LogChoice choice = oracle::choose_logs(threads, logs, 150, 799, 9);
    CHECK(choice.files == std::vector<std::string>{"a", "b", "x"});
    CHECK(choice.last == 299);
    CHECK_THROWS_AS(oracle::choose_logs(threads, logs, 300, 799, 9), Error);
    CHECK_THROWS_AS(oracle::choose_logs(threads, logs, 99, 799, 9), Error);
}

TEST_CASE("Informix's stored values") {
    CHECK(stored_form(5, (9 * 256) + 4, "c301172d434e") == "'12345.6778'");
    CHECK(stored_form(5, (9 * 256) + 4, "3c624c362016") == "'-12345.6778'");
    CHECK(stored_form(5, (4 * 256) + 2, "3e6300") == "'-1.00'");
    CHECK(stored_form(5, (4 * 256) + 2, "800000") == "'0.00'");
    CHECK(stored_form(5, (4 * 256) + 2, "000000") == "NULL");
    CHECK(stored_form(7, 4, "00000001") == "'1900-01-01'");
    CHECK(stored_form(17, 10, "ffff0000000200000001") == "-4294967298");
    // YEAR TO SECOND, YEAR TO MINUTE, and an interval of DAY(3) TO HOUR.
    CHECK(stored_form(10, 0x0E0A, "c714180203040506") == "'2024-02-03 04:05:06'");
    CHECK(stored_form(10, 0x0C08, "c7141802030405") == "'2024-02-03 04:05:00'");
    CHECK(stored_form(14, 0x0546, "c5010203") == "'102 03'");
}

TEST_CASE("a record of the CDC API waits until it is whole, and an unknown one is refused") {
    const std::string commit = from_hex(
        "00000024"
        "00000000"
        "00000042"
        "00000002"
        "00000059016b4048"
        "00000007"
        "0000000065bdbb72");
    for (size_t size = 0; size < commit.size(); ++size) CHECK_FALSE(informix::Record::read(commit.substr(0, size)));
    const informix::Record record = informix::Record::read(commit).value();
    CHECK(informix::notation().show(record.lsn) == "89:0x16b4048");
    CHECK(record.transaction == 7);
    CHECK_THROWS_AS(informix::Record::read(from_hex("00000010000000000000004200000063")), Error);
    CHECK_THROWS_AS(informix::Record::read(from_hex("00000010000000000000004200000002")), Error);
    CHECK_THROWS_AS(informix::CodeSet("en_US.57372").to_utf8("\xff"), Error);
    informix::CodeSet windows("de_DE.1252");
    CHECK(windows.to_utf8("\x80") == "€");
}

}  // namespace tailrace
