// The formats that hold stacks: folded stacks and pprof.
#pragma once

#include <pmc/detail/report/footnote.hpp>
#include <pmc/detail/report/function_shares.hpp>

#include <unordered_map>

PMC_DETAIL_BEGIN

// Folded stacks, for flame graph tools. They add children up themselves, so these are self counts.

inline void append_folded(std::string& out, const listing& report, size_t event) {
    const distinct_names stacks = path_names(report, ';');
    for (size_t at = 0; at < report.rows.size() && event < report.events; ++at) {
        const path_row& row = *report.rows[at].row;
        if (!report.self(row, event).known) continue;
        const std::vector<u64> shares = split_among_functions(report, row, event);
        append(out, {stacks[at], ' ', shares.back(), '\n'});
        for (size_t function = 0; function < row.functions.size(); ++function)
            if (shares[function] != 0)
                append(out, {stacks[at], ';',
                             printable(row.functions[function].name, keep_controls::none, ';'), ' ',
                             shares[function], '\n'});
    }
}

// pprof's profile.proto, uncompressed. A stack is a path of scopes, with a function at its end if
// the scope was sampled.

/// The two kinds of protobuf field that a profile needs.
struct protobuf_message {
    std::string bytes;

    void put_varint(u64 value) {
        for (; value >= 0x80; value >>= 7) bytes.push_back(static_cast<char>(value | 0x80));
        bytes.push_back(static_cast<char>(value));
    }

    protobuf_message& number(u64 field, u64 value) {
        put_varint(field << 3);
        put_varint(value);
        return *this;
    }

    /// A string, a message or a packed list of numbers.
    protobuf_message& nested(u64 field, std::string_view content) {
        put_varint(field << 3 | 2);
        put_varint(content.size());
        bytes.append(content);
        return *this;
    }
};

class pprof_writer {
public:
    /// `lead` is the event that pprof shows first. With report.events, that is the samples.
    pprof_writer(const listing& report, size_t lead) : report_(report) {
        string_id("");
        for (size_t index = 0; index < report.events; ++index)
            if (report.has_values(index)) events_.push_back(index);
        add_sample_types(lead);
        // A mapping that claims to have its functions keeps pprof from looking for a binary.
        constexpr u64 id = 1;
        constexpr u64 has_functions = 7;
        profile_.nested(mapping, protobuf_message{}.number(id, 1).number(has_functions, 1).bytes);
        for (const listed_row& listed : report.rows) add_row(listed);
        for (const std::string& caveat : caveats(report))
            profile_.number(comment, string_id(printable(caveat)));
    }

    [[nodiscard]] const std::string& bytes() const noexcept { return profile_.bytes; }

private:
    /// The fields of the message Profile.
    enum : u8 {
        sample_type = 1,
        sample = 2,
        mapping = 3,
        location = 4,
        function = 5,
        string_table = 6,
        comment = 13,
        default_sample_type = 14
    };

    size_t string_id(const std::string& text) {
        const auto [entry, is_new] = strings_.try_emplace(text, strings_.size());
        if (is_new) profile_.nested(string_table, text);
        return entry->second;
    }

    /// Each name has one function and one location, and they share an id.
    size_t frame_id(const std::string& name) {
        const auto [entry, is_new] = frames_.try_emplace(name, frames_.size() + 1);
        const size_t id = entry->second;
        if (!is_new) return id;
        // Function: id, name. Location: id, mapping_id, and a Line with the function_id.
        const size_t text = string_id(printable(visible_name(name)));
        profile_.nested(function, protobuf_message{}.number(1, id).number(2, text).bytes);
        const std::string line = protobuf_message{}.number(1, id).bytes;
        profile_.nested(location,
                        protobuf_message{}.number(1, id).number(2, 1).nested(4, line).bytes);
        return id;
    }

    void add_sample_types(size_t lead) {
        distinct_names names;
        const auto add = [&](std::string_view name, const char* unit, bool leads) {
            const size_t type = string_id(names.add(name));
            const size_t measured_in = string_id(unit);
            profile_.nested(sample_type,
                            protobuf_message{}.number(1, type).number(2, measured_in).bytes);
            if (leads) profile_.number(default_sample_type, type);
        };
        for (const size_t index : events_)
            add(report_.marked_name(index),
                counts_time(report_.event_at(index)) ? "nanoseconds" : "count", index == lead);
        add("calls", "count", false);
        if (is_sampled()) add("samples", "count", lead == report_.events);
    }

    [[nodiscard]] bool is_sampled() const noexcept { return !report_.data.sampling.event.empty(); }

    void add_row(const listed_row& listed) {
        protobuf_message path; // innermost first
        for (const listed_row* at = &listed;; at = &report_.rows[at->parent]) {
            path.put_varint(frame_id(at->row->name));
            if (at->parent == no_parent) break;
        }
        if (listed.thread != nullptr) path.put_varint(frame_id(listed.thread->name));

        const path_row& row = *listed.row;
        std::vector<std::vector<u64>> shares;
        shares.reserve(events_.size());
        for (const size_t index : events_)
            shares.push_back(split_among_functions(report_, row, index));
        for (size_t at = 0; at <= row.functions.size(); ++at) {
            const bool is_scope = at == row.functions.size();
            protobuf_message stack;
            if (!is_scope) stack.put_varint(frame_id(row.functions[at].name));
            stack.bytes += path.bytes;
            protobuf_message values; // signed, so they stop at 2^63 - 1
            for (const std::vector<u64>& share : shares)
                values.put_varint(std::min(share[at], largest_u64 / 2));
            values.put_varint(is_scope ? row.calls : 0);
            if (is_sampled()) values.put_varint(is_scope ? 0 : row.functions[at].samples);
            profile_.nested(
                sample, protobuf_message{}.nested(1, stack.bytes).nested(2, values.bytes).bytes);
        }
    }

    const listing& report_;
    std::vector<size_t> events_; // those that have values
    protobuf_message profile_;
    std::unordered_map<std::string, size_t> strings_;
    std::unordered_map<std::string, size_t> frames_;
};

PMC_DETAIL_END
