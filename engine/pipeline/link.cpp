#include "pipeline/link.hpp"

#include <algorithm>

#include "connectors/connectors.hpp"
#include "model/file.hpp"
#include "model/mode.hpp"
#include "model/nearest.hpp"
#include "model/scheme_options.hpp"
#include "transform/modes.hpp"

namespace tailrace {

std::string shell_word(const std::string& text) {
    if (std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; })) {
        return text;
    }
    std::string quoted = "'";
    for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return quoted + "'";
}

std::string Link::id() const { return file_name_for(replication.name) + "@" + file_name_for(target.name); }

std::string Link::label() const {
    return replication.targets.size() == 1 ? replication.name : fmt::format("{} to {}", replication.name, target.name);
}

std::string Link::trail_folder() const {
    // Kafka needs no trail, and one that an earlier command left under the endpoint's name is not its own.
    if (replication.source.scheme == "kafka") return topology.state_folder + "/trail/.none";
    return fmt::format("{}/trail/{}", topology.state_folder, file_name_for(replication.source.name));
}

std::string Link::status_folder() const { return topology.state_folder + "/status"; }

std::string Link::status_path() const { return fmt::format("{}/{}.json", status_folder(), id()); }

std::string Link::lock_path() const { return fmt::format("{}/{}.lock", status_folder(), id()); }

Writer Link::writer() const {
    // Not the host, which a failover changes: positions say whether it is the same history.
    Writer writer{replication.name, replication.source.name + "/" + replication.source.database};
    if (replication.source.scheme == "mysql")
        writer.ask_source = [&source = replication.source] { return open_queries(source, Queries::Access::read); };
    return writer;
}

std::unique_ptr<Target> Link::open_target() const {
    Endpoint sharing = target;
    for (const char* name : {"batch_size", "merge_size"}) {
        const uint64_t share = target.parameters.number(name) / std::max<size_t>(replication.targets.size(), 1);
        sharing.parameters.set(name, std::to_string(std::max<uint64_t>(share, 1)));
    }
    std::unique_ptr<Target> opened = tailrace::open_target(sharing, writer(), history_of(replication.source));
    if (ModalTarget::of(*opened) == nullptr) refuse_modes(replication.rules, target.name);
    return opened;
}

HookContext Link::hook_context() const {
    HookContext context{.rules = &replication.rules,
                        .replication = replication.name,
                        .source = replication.source.name,
                        .target = target.name,
                        .target_scheme = target.scheme,
                        .history = &history_of(replication.source)};
    // A feed's reader has no row in which to leave a computed column alone.
    context.whole_rows = target.scheme == "kafka" || is_file_endpoint(target);
    for (const Endpoint& each : replication.targets) context.targets.push_back(each.name);
    return context;
}

std::string Link::with_command(const std::string& remedy) const {
    if (remedy.find(":  tailrace skip ") != std::string::npos) return remedy;
    const std::string command = ":  tailrace resync " + topology.call;
    if (remedy.ends_with("copy the tables again")) return remedy + command;
    if (remedy.ends_with("copy the table again")) return remedy + command + " TABLE";

    const std::string marker = copy_again({});
    const size_t found = remedy.find(marker);
    if (found == std::string::npos) return remedy;
    const std::string table = remedy.substr(found + marker.size());
    return fmt::format("{}{} {}", remedy.substr(0, found + marker.find(':')), command, shell_word(table));
}

bool feeds(const Link& one, const Link& other) {
    if (&one.replication == &other.replication) return false;
    const Endpoint& source = other.replication.source;
    const Endpoint& target = one.target;
    return target.name == source.name ||
           (!target.host.empty() && target.scheme == source.scheme &&
            std::tie(target.host, target.port, target.database) == std::tie(source.host, source.port, source.database));
}

bool is_fed_by_script(const Link& link) {
    return std::ranges::any_of(links_of(link.topology), [&](const Link& other) { return feeds(other, link); });
}

std::vector<Link> links_of(const Topology& topology, std::span<const std::string> names) {
    std::vector<std::string> known;
    std::vector<Link> links;
    for (const Replication& replication : topology.replications) {
        known.push_back(replication.name);
        if (!names.empty() && std::ranges::find(names, replication.name) == names.end()) continue;
        for (const Endpoint& target : replication.targets) links.push_back({topology, replication, target});
    }
    for (const std::string& name : names) {
        if (std::ranges::find(known, name) == known.end()) {
            throw UsageError(fmt::format("there is no replication \"{}\"", name), suggest(name, known));
        }
    }
    return links;
}

}  // namespace tailrace
