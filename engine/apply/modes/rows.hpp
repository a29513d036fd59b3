// Turns a table's changes into rows of the tables that model/mode.hpp defines for it.
#pragma once

#include <string>
#include <vector>

#include "model/mode.hpp"

namespace tailrace::apply {

/// Adds our own columns to the changes of a `history` or `soft_delete` table. `before` has the time as its end.
class Widener {
public:
    /// The result lasts until the next call.
    Change widen(Mode::Kind kind, const Change& change, std::string_view time);

private:
    ByteWriter before_;
    ByteWriter after_;
};

/// What an audit row says besides the values.
struct AuditFacts {
    int64_t seq = 0;
    std::string position;
    std::string transaction;
    std::string time;
    std::string source;
};

/// The `op` of a row that was copied.
inline constexpr std::string_view kCopiedOp = "sync";

class AuditRows {
public:
    explicit AuditRows(TargetTablePtr table);

    [[nodiscard]] const TargetTablePtr& definition() const { return audit_; }
    /// Either image may be empty. The result lasts until the next call.
    RowView row(const AuditFacts& facts, std::string_view op, RowView before, RowView after);
    /// The values of our own columns.
    [[nodiscard]] std::vector<Value> own_values(const AuditFacts& facts, std::string_view op) const;

private:
    [[nodiscard]] Value own_value(size_t role, const AuditFacts& facts, std::string_view op) const;
    /// Makes what is not known NULL, and lists it. Returns whether there was any.
    bool note_missing(std::vector<Value>& image, size_t first_column);
    void append_image(RowView image, const std::vector<Value>& values, bool is_edited);

    TargetTablePtr table_;
    TargetTablePtr audit_;
    /// Places in kAuditRoles.
    std::vector<size_t> roles_;
    std::string nulls_;
    std::vector<Value> before_;
    std::vector<Value> after_;
    std::string missing_;
    ByteWriter row_;
};

}  // namespace tailrace::apply
