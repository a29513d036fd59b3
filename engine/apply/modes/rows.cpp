#include "apply/modes/rows.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <chrono>

#include "apply/row_change.hpp"

namespace tailrace::apply {
namespace {

RowView extended(ByteWriter& out, RowView row, std::initializer_list<Value> more) {
    if (row.empty()) return row;
    out.clear();
    out.append(row);
    for (const Value& value : more) write_value(out, value);
    return out.view();
}

}  // namespace

Change Widener::widen(Mode::Kind kind, const Change& change, std::string_view time) {
    const Value ended = Value::text(time);
    if (kind == Mode::Kind::history) {
        return {change.op, extended(before_, change.before, {Value::absent(), ended, Value::integer(1)}),
                extended(after_, change.after, {Value::text(time), Value::null(), Value::integer(1)})};
    }
    return {change.op, extended(before_, change.before, {Value::integer(0), ended}),
            extended(after_, change.after, {Value::integer(0), Value::null()})};
}

AuditRows::AuditRows(TargetTablePtr table)
    : table_(std::move(table)), nulls_(table_->schema.columns.size(), static_cast<char>(Tag::null)) {
    TargetTable audit = audit_table(*table_);
    audit.mode = std::make_shared<Mode>(Mode{.kind = Mode::Kind::audit});
    audit_ = std::make_shared<TargetTable>(std::move(audit));
    for (size_t role = 0; role < kAuditRoles.size(); ++role) {
        if (!table_->mode->columns.find(kAuditRoles.at(role))->second.empty()) roles_.push_back(role);
    }
}

Value AuditRows::own_value(size_t role, const AuditFacts& facts, std::string_view op) const {
    if (role == 0) return Value::integer(facts.seq);
    const std::array<std::string_view, kAuditRoles.size()> texts{
        "", op, facts.position, facts.transaction, facts.time, facts.source, missing_};
    return texts.at(role).empty() ? Value::null() : Value::text(texts.at(role));
}

std::vector<Value> AuditRows::own_values(const AuditFacts& facts, std::string_view op) const {
    std::vector<Value> values;
    values.reserve(roles_.size());
    for (const size_t role : roles_) values.push_back(own_value(role, facts, op));
    return values;
}

bool AuditRows::note_missing(std::vector<Value>& image, size_t first_column) {
    bool any = false;
    for (size_t column = 0; column < image.size(); ++column) {
        if (image[column].known()) continue;
        any = true;
        image[column] = Value::null();
        if (!missing_.empty()) missing_ += ',';
        missing_ += audit_->schema.columns[first_column + column].name;
    }
    return any;
}

void AuditRows::append_image(RowView image, const std::vector<Value>& values, bool is_edited) {
    if (!is_edited) return row_.append(image.empty() ? nulls_ : image);
    for (const Value& value : values) write_value(row_, value);
}

RowView AuditRows::row(const AuditFacts& facts, std::string_view op, RowView before, RowView after) {
    read_row(before, before_);
    read_row(after, after_);
    bool filled = false;
    for (size_t column = 0; column < after_.size(); ++column) {
        if (after_[column].known()) continue;
        filled = true;
        after_[column] = before_.empty() ? source_default(table_->schema.columns[column]) : before_[column];
    }
    missing_.clear();
    const bool lacks_before = note_missing(before_, roles_.size());
    if (filled) note_missing(after_, roles_.size() + nulls_.size());

    row_.clear();
    for (const size_t role : roles_) write_value(row_, own_value(role, facts, op));
    missing_.clear();
    append_image(before, before_, lacks_before);
    append_image(after, after_, filled);
    return row_.view();
}

}  // namespace tailrace::apply
