// The formats that hold stacks: folded stacks, and pprof's profile.proto, uncompressed. A stack is
// a path of scopes, with a function at its end if the scope was sampled.
#pragma once

#include <pmc/detail/report/footnote.hpp>

PMC_DETAIL_BEGIN

/// For flame graph tools. They add children up themselves, so these are self counts.
inline void append_folded(std::string& out, const listing& report, size_t event) {
    const distinct_names stacks = path_names(report, ';');
    for (size_t at = 0; at < report.rows.size() && event < report.events; ++at) {
        const path_row& row = *report.rows[at].row;
        if (!report.self(row, event).known) continue;
        function_split split{report, row, event};
        append(out, {stacks[at], ' ', split.rest(), '\n'});
        for (const function_samples& function : row.functions)
            if (const u64 share = split.next_share(function))
                append(out, {stacks[at], ';', printable(function.name, keep_controls::none, ';'),
                             ' ', share, '\n'});
    }
}

/// A protobuf message is a run of these: for each field its key, then its number or its length.
inline void append_varints(std::string& out, std::initializer_list<u64> numbers) {
    for (u64 number : numbers) {
        char bytes[10];
        size_t size = 0;
        for (; number >= 0x80; number >>= 7) bytes[size++] = static_cast<char>(number | 0x80);
        bytes[size++] = static_cast<char>(number);
        out.append(bytes, size);
    }
}

/// The key of a field that holds a number.
constexpr u64 number_key(u64 field) noexcept { return field << 3; }

/// A field that holds a string, a message or a packed list of numbers.
inline void append_nested(std::string& out, u64 field, std::string_view content) {
    append_varints(out, {field << 3 | 2, content.size()});
    out.append(content);
}

inline void append_nested_varints(std::string& out, u64 field, std::initializer_list<u64> numbers) {
    std::string content;
    append_varints(content, numbers);
    append_nested(out, field, content);
}

class pprof_writer {
public:
    pprof_writer(std::string& out, const listing& report) : out_(out), report_(report) {}

    /// `lead` is the event that pprof shows first. With report.events, that is the samples.
    void write(size_t lead) {
        string_id({});
        for (size_t index = 0; index < report_.events; ++index)
            if (report_.has_values(index)) events_[event_count_++] = index;
        add_sample_types(lead);
        // A mapping that claims to have its functions keeps pprof from looking for a binary.
        constexpr u64 id = 1;
        constexpr u64 has_functions = 7;
        append_nested_varints(out_, mapping, {number_key(id), 1, number_key(has_functions), 1});
        for (const listed_row& listed : report_.rows) add_row(listed);
        for (const std::string& caveat : caveats(report_))
            append_varints(out_, {number_key(comment), string_id(printable(caveat))});
    }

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
        const size_t known = strings_.size();
        const size_t id = strings_.number_of(text);
        if (id == known) append_nested(out_, string_table, text);
        return id;
    }

    /// Each name has one function and one location, and they share an id.
    size_t frame_id(const std::string& name) {
        const size_t known = frames_.size();
        const size_t id = frames_.number_of(name) + 1;
        if (id <= known) return id;
        // Function: id, name. Location: id, mapping_id, and a Line with the function_id.
        const size_t text = string_id(printable(visible_name(name)));
        append_nested_varints(out_, function, {number_key(1), id, number_key(2), text});
        std::string place;
        append_varints(place, {number_key(1), id, number_key(2), 1});
        append_nested_varints(place, 4, {number_key(1), id});
        append_nested(out_, location, place);
        return id;
    }

    /// The events, then the calls, then the samples if there are any.
    void add_sample_types(size_t lead) {
        distinct_names names;
        for (size_t at = 0; at < event_count_; ++at) names.add(report_.marked_name(events_[at]));
        names.add("calls");
        if (is_sampled()) names.add("samples");
        for (size_t at = 0; at < names.size(); ++at) {
            const bool is_event = at < event_count_;
            const bool is_time = is_event && counts_time(report_.event_at(events_[at]));
            const size_t type = string_id(names[at]);
            const size_t unit = string_id(concat({is_time ? "nanoseconds" : "count"}));
            append_nested_varints(out_, sample_type, {number_key(1), type, number_key(2), unit});
            if (is_event ? events_[at] == lead : at > event_count_ && lead == report_.events)
                append_varints(out_, {number_key(default_sample_type), type});
        }
    }

    [[nodiscard]] bool is_sampled() const noexcept { return !report_.data.sampling.event.empty(); }

    void add_row(const listed_row& listed) {
        std::string path; // innermost first
        for (const listed_row* at = &listed;; at = &report_.rows[at->parent]) {
            append_varints(path, {frame_id(at->row->name)});
            if (at->parent == no_parent) break;
        }
        if (listed.thread != nullptr) append_varints(path, {frame_id(listed.thread->name)});

        const path_row& row = *listed.row;
        function_split splits[max_events + 1];
        for (size_t at = 0; at < event_count_; ++at) splits[at] = {report_, row, events_[at]};
        for (const function_samples& sampled : row.functions) add_stack(path, splits, &sampled, 0);
        add_stack(path, splits, nullptr, row.calls);
    }

    /// For a function inside a path, or with null for what is left to the path itself.
    void add_stack(std::string_view path, function_split* splits, const function_samples* sampled,
                   u64 calls) {
        std::string list;
        std::string message;
        if (sampled != nullptr) append_varints(list, {frame_id(sampled->name)});
        append_nested(message, 1, list.append(path));
        list.clear();
        for (size_t at = 0; at < event_count_; ++at) {
            const u64 value = sampled ? splits[at].next_share(*sampled) : splits[at].rest();
            append_varints(list, {std::min(value, largest_u64 / 2)}); // pprof's are signed
        }
        append_varints(list, {calls});
        if (is_sampled()) append_varints(list, {sampled ? sampled->samples : 0});
        append_nested(message, 2, list);
        append_nested(out_, sample, message);
    }

    std::string& out_;
    const listing& report_;
    size_t events_[max_events + 1] = {}; // those that have values
    size_t event_count_ = 0;
    name_numbers strings_;
    name_numbers frames_;
};

PMC_DETAIL_END
