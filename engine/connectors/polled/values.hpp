// From what a driver or a log says of a value to its one form in model/value.hpp. Initial sync and the stream both come
// through here, so they cannot differ.
#pragma once

#include "model/parameters.hpp"
#include "model/schema.hpp"

namespace tailrace::polled {

/// Text in a character set. Text with none is the print of another type, and the spaces around it do not count.
ColumnType text_type(uint64_t characters, std::string charset = "unicode");

/// Microseconds since 1970, of a driver's 2024-02-03 04:05:06.120.
int64_t microseconds_of(std::string_view time);

/// A parameter that is one of a few words. Throws UsageError.
const std::string& choice_of(const Parameters& parameters, std::string_view name,
                             std::initializer_list<std::string_view> choices);

class ValueForms {
public:
    /// Throws UsageError.
    explicit ValueForms(const Parameters& parameters);

    /// A datetime, timestamp or duration with so many digits of a second, which may be more than the model has.
    [[nodiscard]] ColumnType time_type(TypeKind kind, uint32_t digits) const;
    /// Appends the value to `row`. Throws Error, naming the column, for one that has no exact form.
    void write(const TableSchema& table, const Column& column, const Value& raw, ByteWriter& row) const;
    /// What a DEFAULT clause, as a catalog prints it, stands for.
    [[nodiscard]] ColumnDefault default_of(const ColumnType& type, std::string_view sql) const;

private:
    void write_known(const ColumnType& type, const Value& raw, ByteWriter& row) const;
    void write_moment(const ColumnType& type, std::string_view text, ByteWriter& row) const;
    void write_duration(const ColumnType& type, std::string_view text, ByteWriter& row) const;
    void write_fraction(std::string_view digits, uint32_t scale, ByteWriter& row) const;

    bool fine_as_text_;
    bool truncates_;
};

/// Whether the column's values come as text that only looks like a time, a number or a GUID.
inline bool is_printed(const ColumnType& type) { return type.kind == TypeKind::text && type.charset.empty(); }

}  // namespace tailrace::polled
