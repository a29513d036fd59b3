#pragma once

#include <tcl.h>

#include <string_view>

namespace tailrace::bindings {

/// Objects become dicts, arrays lists, and null the empty string. Numbers keep every digit.
Tcl_Obj* from_json(std::string_view json);

/// The same for a list of conflicts, where a NULL in a row is `null_text`.
Tcl_Obj* conflicts_from_json(std::string_view json, Tcl_Obj* null_text);

/// The same for a line of `dump`. Tcl has no NULL, so such a column is left out of its row, as in TDBC, unless
/// `null_text` is given; either way the key `nulls` names it, under `before` or `after`.
Tcl_Obj* change_from_json(std::string_view line, Tcl_Obj* null_text);

}  // namespace tailrace::bindings
