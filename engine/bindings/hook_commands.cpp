// What a script shares with its hooks, and the two ways of trying hooks out.
#include <algorithm>

#include "bindings/commands.hpp"
#include "bindings/tcl_api.hpp"
#include "bindings/topology_reader.hpp"
#include "connectors/connectors.hpp"
#include "model/nearest.hpp"
#include "transform/builtins/builtins.hpp"
#include "transform/builtins/dates.hpp"
#include "transform/hooks/change_editor.hpp"
#include "transform/hooks/databases.hpp"
#include "transform/hooks/frame.hpp"
#include "transform/trial.hpp"
#include "transform/types.hpp"
#include "transform/wording.hpp"

namespace tailrace::bindings {
namespace {

/// The connections of `sql` and `lookup` outside hooks.
class ScriptDatabases {
public:
    explicit ScriptDatabases(Tcl_Interp* interp) : interp_(interp) {}

    Databases databases{[this](const std::string& name) -> const Endpoint& { return find(name); },
                        [this](const Endpoint& endpoint) { return open_queries(endpoint, access_); }};

private:
    const Endpoint& find(const std::string& name) {
        const std::array<TclRef, 2> call{TclRef(to_tcl("::tailrace::hooks::reach_endpoint")), TclRef(to_tcl(name))};
        const std::array words{call[0].get(), call[1].get()};
        const bool found = Tcl_EvalObjv(interp_, words.size(), words.data(), 0) == TCL_OK;
        const TclRef result(Tcl_GetObjResult(interp_));
        if (!found) throw UsageError(from_tcl(result.get()));
        endpoint_ = read_endpoint(result.get());
        access_ = Dict(result.get()).text("may_write") == "1" ? Queries::Access::write : Queries::Access::read;
        // Connections are kept by name, and one that may write must not serve a script that is only being checked.
        if (access_ == Queries::Access::read) endpoint_.name += " (read only)";
        return endpoint_;
    }

    Tcl_Interp* interp_;
    Endpoint endpoint_;
    Queries::Access access_ = Queries::Access::read;
};

/// Stands in for every database in an example: each list of parameters has one answer, or none.
class GivenAnswers final : public Queries {
public:
    using Answers = std::map<std::vector<std::string>, std::string>;
    explicit GivenAnswers(Answers answers) : answers_(std::move(answers)) {}

    void run(std::span<const std::string> /*pieces*/, std::span<const Value> values,
             const RowHandler& on_row) override {
        std::vector<std::string> asked;
        for (const Value& value : values) asked.emplace_back(value.is_null() ? "NULL" : AsText(value).view());
        const auto answer = answers_.find(asked);
        if (answer != answers_.end()) on_row(std::array{std::string("value")}, std::array{Value::text(answer->second)});
    }
    void interrupt() override {}

private:
    Answers answers_;
};

using Show = Tcl_Obj* (*)(const Value&);

Tcl_Obj* legibly(const Value& value) {
    if (value.tag != Tag::bytes) return value_to_tcl(value);
    ByteWriter digits;
    digits.append("0x");
    append_hex(digits, value.data);
    return to_tcl(digits.view());
}

Tcl_Obj* row_to_dict(const TableSchema& table, RowView row, Show show) {
    Tcl_Obj* dict = Tcl_NewDictObj();
    ByteReader reader(row);
    for (size_t column = 0; !reader.empty(); ++column) {
        const Value value = read_value(reader);
        if (value.known()) Tcl_DictObjPut(nullptr, dict, to_tcl(table.columns[column].name), show(value));
    }
    return dict;
}

Tcl_Obj* results_to_tcl(const std::vector<Trial::Result>& results, Show show) {
    return new_list(results, [&](const Trial::Result& result) {
        const TableSchema& table = result.table->schema;
        return new_dict({{"op", to_tcl(kOpNames.at(static_cast<size_t>(result.op)))},
                         {"endpoint", to_tcl(result.endpoint)},
                         {"table", to_tcl(table.name.text())},
                         {"before", row_to_dict(table, result.before, show)},
                         {"after", row_to_dict(table, result.after, show)}});
    });
}

HookContext context_of(const Replication& replication) {
    HookContext context{
        .rules = &replication.rules, .replication = replication.name, .source = replication.source.name};
    for (const Endpoint& target : replication.targets) context.targets.push_back(target.name);
    return context;
}

/// TOPOLOGY TABLE ROWS
Tcl_Obj* preview_command(Arguments arguments) {
    struct Enough : std::exception {};
    const std::string wanted = from_tcl(arguments[1]);
    const auto most = static_cast<size_t>(integer_argument(Value::text(from_tcl(arguments[2]))));
    std::vector<std::string> others;
    for (const Replication& replication : read_topology(arguments[0]).replications) {
        const Selection selection(replication.rules, replication.source.only_schema());
        const std::unique_ptr<Source> source = open_source(replication.source);
        for (const TableName& name : selection.select(source->list_tables(), {})) {
            others.push_back(name.table);
            if (name.table != wanted && name.text() != wanted) continue;
            if (!source->has_rows())
                throw UsageError(fmt::format("{} is only a log, and has no rows to show", replication.source.name));

            const auto snapshot = source->open_snapshot(std::array{name}, 1);
            const TablePtr table = snapshot->definitions().front().table;
            Trial trial(selection, table, context_of(replication));
            std::vector<std::string> columns;
            for (const Column& column : table->columns) columns.push_back(column.name);
            std::vector<std::string> rows;
            try {
                snapshot->read(0, *table, columns, {}, 0, [&](RowView row) {
                    rows.emplace_back(row);
                    if (rows.size() >= most) throw Enough();
                });
            } catch (const Enough&) {
                // The reader is spent, and not needed again.
            }
            std::vector<TclRef> shown;
            for (const std::string& row : rows) {
                const auto results = trial.run({.op = Op::insert, .after = row}, nullptr);
                shown.emplace_back(new_dict(
                    {{"source", row_to_dict(*table, row, legibly)}, {"results", results_to_tcl(results, legibly)}}));
            }
            return new_dict({{"replication", to_tcl(replication.name)},
                             {"table", to_tcl(name.text())},
                             {"rows", new_list(shown, std::mem_fn(&TclRef::get))}});
        }
    }
    throw UsageError(fmt::format("no replication takes a table \"{}\"", wanted), suggest(wanted, others));
}

TablePtr example_table(const Dict& example, const std::string& database) {
    auto table = std::make_shared<TableSchema>();
    const std::string name = example.text("table");
    const size_t dot = database.empty()                   ? name.find('.')
                       : name.starts_with(database + ".") ? database.size()
                                                          : std::string::npos;
    table->name =
        dot == std::string::npos ? TableName{database, name} : TableName{name.substr(0, dot), name.substr(dot + 1)};
    for (const auto& [column, type] : example.entries("-columns")) {
        table->columns.push_back(
            {.id = static_cast<uint32_t>(table->columns.size()), .name = column, .type = parse_type(from_tcl(type))});
    }
    for (const std::string& column : example.list("-key")) {
        const auto index = table->find_column(column);
        if (!index)
            throw UsageError(fmt::format("-key names no column \"{}\"", column), suggest_column(column, *table));
        table->columns[*index].nullable = false;
        if (table->indexes.empty()) table->indexes.push_back({.name = "PRIMARY", .kind = Index::Kind::primary});
        table->indexes[0].parts.push_back({column});
    }
    return table;
}

std::string example_row(const TableSchema& table, Tcl_Obj* dict) {
    ByteWriter row;
    ByteWriter buffer;
    for (size_t index = 0; dict != nullptr && index < table.columns.size(); ++index) {
        const Column& column = table.columns[index];
        Tcl_Obj* given = Dict(dict).find(column.name);
        const Value value = given != nullptr ? value_from_tcl(given, buffer, wanted_for(column.type)) : Value::null();
        if (value.is_null()) {
            write_value(row, value);
        } else {
            write_as(row, value, column.type, Rounding::refused);
        }
    }
    return std::string(row.view());
}

/// TOPOLOGY EXAMPLE
Tcl_Obj* try_example_command(Arguments arguments) {
    const Dict example(arguments[1]);
    for (Replication& replication : read_topology(arguments[0]).replications) {
        if (example.optional_text("-replication").value_or(replication.name) != replication.name) continue;
        const Selection selection(replication.rules, replication.source.only_schema());
        const TablePtr table = example_table(example, replication.source.only_schema());
        if (!selection.selects(table->name)) continue;

        GivenAnswers::Answers answers;
        for (const auto& [parameters, answer] : example.entries("-lookups")) {
            answers.emplace(texts(TclRef(to_tcl(parameters)).get()), from_tcl(answer));
        }
        replication.rules.script.open_queries = [&](const Endpoint&) {
            if (example.find("-lookups") != nullptr) return std::make_unique<GivenAnswers>(answers);
            throw Error("an example asks no database", "give it the answers:  -lookups {PARAMETERS ANSWER ...}");
        };
        const std::string before = example_row(*table, example.find("before"));
        const std::string after = example_row(*table, example.find("after"));
        const Begin transaction{.position = "example:1",
                                .time = Moment::parse(example.text("-time")).time.time_since_epoch().count()};
        const Op op = before.empty() ? Op::insert : after.empty() ? Op::remove : Op::update;
        return results_to_tcl(Trial(selection, table, context_of(replication)).run({op, before, after}, &transaction),
                              value_to_tcl);
    }
    throw UsageError(fmt::format("no replication takes a table \"{}\"", example.text("table")));
}

}  // namespace

void define_hook_commands(Tcl_Interp* interp) {
    auto* script = new ScriptDatabases(interp);
    Tcl_CallWhenDeleted(interp, [](void* data, Tcl_Interp*) { delete static_cast<ScriptDatabases*>(data); }, script);
    define_common_commands(interp, script->databases, {});
    define(interp, "builtins", 0,
           [](Arguments) { return new_list(builtins(), [](const Builtin& builtin) { return to_tcl(builtin.name); }); });
    define(interp, "check_type", 1, [](Arguments arguments) {
        parse_type(from_tcl(arguments[0]));
        return nullptr;
    });
    define(interp, "preview", 3, preview_command);
    define(interp, "try_example", 2, try_example_command);
}

}  // namespace tailrace::bindings
