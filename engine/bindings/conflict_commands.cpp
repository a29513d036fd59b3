#include "bindings/commands.hpp"
#include "bindings/json_reader.hpp"
#include "bindings/tcl_api.hpp"
#include "bindings/topology_reader.hpp"
#include "pipeline/conflict_list.hpp"

namespace tailrace::bindings {

void define_conflict_commands(Tcl_Interp* interp) {
    define(interp, "conflicts", 5, [](Arguments arguments) {
        const ConflictFilter filter{from_tcl(arguments[2]), std::stoll(from_tcl(arguments[3])),
                                    std::stoull(from_tcl(arguments[4]))};
        return to_tcl(conflicts_as_json(read_topology(arguments[0]), texts(arguments[1]), filter));
    });
    define(interp, "conflicts_from_json", 2,
           [](Arguments arguments) { return conflicts_from_json(from_tcl(arguments[0]), arguments[1]); });
}

}  // namespace tailrace::bindings
