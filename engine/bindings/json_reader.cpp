#include "bindings/json_reader.hpp"

#include <boost/json/basic_parser_impl.hpp>
#include <charconv>
#include <limits>
#include <vector>

#include "bindings/tcl_api.hpp"
#include "model/error.hpp"

namespace tailrace::bindings {
namespace {

/// A handler for boost::json::basic_parser. The whole text is given at once, so only a string with escapes comes in
/// parts. Boost's own values would round doubles.
struct Builder {
    using Text = boost::json::string_view;
    using Code = boost::system::error_code;
    static constexpr size_t max_object_size = -1;
    static constexpr size_t max_array_size = -1;
    static constexpr size_t max_key_size = -1;
    static constexpr size_t max_string_size = -1;

    bool is_change = false;
    /// Of what holds the rows.
    size_t holder_depth = std::numeric_limits<size_t>::max();
    Tcl_Obj* null_text = nullptr;
    /// A dict is built as the list of its keys and values.
    std::vector<TclRef> open;
    std::string parts;
    TclRef key;
    std::string row_name;
    std::vector<std::string> nulls_before;
    std::vector<std::string> nulls_after;

    bool add(Tcl_Obj* value) {
        if (key) Tcl_ListObjAppendElement(nullptr, open.back().get(), std::exchange(key, {}).get());
        return Tcl_ListObjAppendElement(nullptr, open.back().get(), value) == TCL_OK;
    }
    Tcl_Obj* whole(Text last) { return parts.empty() ? to_tcl(last) : to_tcl(std::exchange(parts, {}).append(last)); }
    bool begin() {
        if (key) {
            row_name = tcl_form(key.get());
            Tcl_ListObjAppendElement(nullptr, open.back().get(), std::exchange(key, {}).get());
        }
        open.emplace_back(Tcl_NewObj());
        return true;
    }
    bool end() {
        const TclRef done = std::move(open.back());
        open.pop_back();
        return add(done.get());
    }

    bool on_object_begin(Code&) { return begin(); }
    bool on_array_begin(Code&) { return begin(); }
    bool on_array_end(size_t, Code&) { return end(); }
    bool on_object_end(size_t, Code&) {
        if (is_change && open.size() == holder_depth) {
            key = TclRef(to_tcl("nulls"));
            add(new_dict({{"before", to_tcl_list(nulls_before)}, {"after", to_tcl_list(nulls_after)}}));
        }
        return end();
    }
    bool on_key_part(Text text, size_t size, Code& code) { return on_string_part(text, size, code); }
    bool on_string_part(Text text, size_t, Code&) {
        parts += text;
        return true;
    }
    bool on_key(Text text, size_t, Code&) {
        key = TclRef(whole(text));
        return true;
    }
    bool on_string(Text text, size_t, Code&) { return add(whole(text)); }
    bool on_int64(int64_t, Text text, Code&) { return add(to_tcl(text)); }
    bool on_uint64(uint64_t, Text text, Code&) { return add(to_tcl(text)); }
    bool on_double(double number, Text text, Code&) {
        std::from_chars(text.begin(), text.end(), number);
        return add(Tcl_NewDoubleObj(number));
    }
    bool on_bool(bool flag, Code&) { return add(Tcl_NewBooleanObj(flag)); }
    bool on_null(Code&) {
        if (open.size() <= holder_depth) return add(Tcl_NewObj());
        if (is_change) (row_name == "before" ? nulls_before : nulls_after).push_back(from_tcl(key.get()));
        if (null_text != nullptr) return add(null_text);
        key = {};
        return true;
    }
    bool on_document_begin(Code&) { return begin(); }
    static bool on_document_end(Code&) { return true; }
    static bool on_number_part(Text, Code&) { return true; }
    static bool on_comment_part(Text, Code&) { return true; }
    static bool on_comment(Text, Code&) { return true; }
};

Tcl_Obj* parse(std::string_view json, Builder builder) {
    boost::json::parse_options options;
    // A statement's text may be in any character set.
    options.allow_invalid_utf8 = true;
    boost::json::basic_parser<Builder> parser(options, std::move(builder));
    Builder::Code code;
    parser.write_some(false, json.data(), json.size(), code);
    if (code) throw Error("bad JSON: " + code.message());
    return Tcl_DuplicateObj(elements(parser.handler().open.front().get()).front());
}

}  // namespace

Tcl_Obj* from_json(std::string_view json) { return parse(json, {}); }

Tcl_Obj* conflicts_from_json(std::string_view json, Tcl_Obj* null_text) {
    return parse(json, {.holder_depth = 4, .null_text = null_text});
}

Tcl_Obj* change_from_json(std::string_view line, Tcl_Obj* null_text) {
    return parse(line, {.is_change = true, .holder_depth = 2, .null_text = null_text});
}

}  // namespace tailrace::bindings
