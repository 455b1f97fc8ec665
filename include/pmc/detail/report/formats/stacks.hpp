// The formats that hold stacks: folded stacks, and pprof's profile.proto. A stack is a path of
// scopes and then, if the scope was sampled, a function after its callers.
#pragma once

#include <pmc/detail/base/checksum.hpp>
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
            for (const function_samples& chain : samples_by_callers(report.data.sampling, function))
                if (const u64 share = split.next_share(chain.samples))
                    append(out,
                           {stacks[at], ';', chain.name,
                            printable(function.name, keep_controls::none, ';'), ' ', share, '\n'});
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

/// In blocks that are stored as they are, which needs no compressor.
inline void append_gzip(std::string& out, std::string_view bytes) {
    const auto append_number = [&out](u64 number, int size) {
        for (; size > 0; --size, number >>= 8) append(out, {static_cast<char>(number)});
    };
    append(out, {std::string_view{"\x1f\x8b\x08\0\0\0\0\0\0\x03", 10}});
    std::string_view rest = bytes;
    do {
        const u64 size = std::min<size_t>(rest.size(), 0xffff);
        append_number((size == rest.size() ? 1 : 0) | size << 8 | ~size << 24, 5);
        append(out, {text_before(rest, size)});
        rest.remove_prefix(size);
    } while (!rest.empty());
    append_number(crc32_of(bytes) | u64{bytes.size()} << 32, 8);
}

class pprof_writer {
public:
    pprof_writer(std::string& file, const listing& report)
        : file_(file), report_(report), sampling_(report.data.sampling) {}

    /// `lead` is the event that pprof shows first. With report.events, that is the samples.
    void write(size_t lead) {
        string_id({});
        for (size_t index = 0; index < report_.events; ++index)
            if (report_.has_values(index)) events_[event_count_++] = index;
        add_sample_types(lead);
        add_times();
        add_mappings();
        for (const listed_row& listed : report_.rows) add_row(listed);
        for (const std::string& caveat : caveats(report_))
            append_varints(out_, {number_key(comment), string_id(printable(caveat))});
        append_gzip(file_, out_);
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
        time_nanos = 9,
        duration_nanos = 10,
        period_type = 11,
        period = 12,
        comment = 13,
        default_sample_type = 14
    };

    size_t string_id(const std::string& text) {
        const size_t known = strings_.size();
        const size_t id = strings_.number_of(text);
        if (id == known) append_nested(out_, string_table, text);
        return id;
    }

    /// A scope has no address, and lies in the mapping that stands for no module.
    size_t location_id(const std::string& name, u64 address = 0, u32 module = 0) {
        const size_t known_functions = functions_.size();
        const size_t function_id = functions_.number_of(name) + 1;
        if (function_id > known_functions) // Function: id, name
            append_nested_varints(out_, function,
                                  {number_key(1), function_id, number_key(2),
                                   string_id(printable(visible_name(name)))});
        const size_t known = locations_.size();
        const size_t id =
            locations_.number_of(concat({function_id, ' ', module, ' ', address})) + 1;
        if (id <= known) return id;
        std::string place; // Location: id, mapping_id, address, and a Line with the function_id
        append_varints(place,
                       {number_key(1), id, number_key(2), module + 1, number_key(3), address});
        append_nested_varints(place, 4, {number_key(1), function_id});
        append_nested(out_, location, place);
        return id;
    }

    void add_times() {
        const profile_data& data = report_.data;
        const bool is_time = sampling_.event.empty() || is_cpu_time(sampling_.role);
        append_nested_varints(
            out_, period_type,
            {number_key(1),
             string_id(printable(is_time ? std::string_view{"cpu-clock"} : sampling_.event)),
             number_key(2), string_id(concat({is_time ? "nanoseconds" : "count"}))});
        append_varints(out_, {number_key(time_nanos), data.started, number_key(duration_nanos),
                              saturating_subtract(data.ended, data.started), number_key(period),
                              sampling_.period});
    }

    /// pprof takes the first for the program. It looks for lines and inlined functions in the file
    /// of any that does not claim to have its functions.
    void add_mappings() {
        for (const bool is_program : {true, false}) {
            // Mapping: id, start, limit, file_offset, filename, build_id, has_functions
            if (!is_program)
                append_nested_varints(out_, mapping, {number_key(1), 1, number_key(7), 1});
            for (size_t at = 0; at < sampling_.modules.size(); ++at)
                if (const sampled_module& module = sampling_.modules[at];
                    module.is_program == is_program)
                    append_nested_varints(out_, mapping,
                                          {number_key(1), at + 2, number_key(2), module.start,
                                           number_key(3), module.end, number_key(4),
                                           module.file_offset, number_key(5),
                                           string_id(sampling_.names[module.path]), number_key(6),
                                           string_id(sampling_.names[module.build_id]),
                                           number_key(7), module.may_have_lines ? 0U : 1U});
        }
    }

    /// The events, then the calls, then the samples. pprof compares only profiles of the same
    /// types, so that one is always there.
    void add_sample_types(size_t lead) {
        distinct_names names;
        for (size_t at = 0; at < event_count_; ++at) names.add(report_.marked_name(events_[at]));
        names.add("calls");
        names.add("samples");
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

    void add_row(const listed_row& listed) {
        std::string path; // innermost first
        for (const listed_row* at = &listed;; at = &report_.rows[at->parent]) {
            append_varints(path, {location_id(at->row->name)});
            if (at->parent == no_parent) break;
        }
        if (listed.thread != nullptr) append_varints(path, {location_id(listed.thread->name)});

        const path_row& row = *listed.row;
        function_split splits[max_events + 1];
        for (size_t at = 0; at < event_count_; ++at) splits[at] = {report_, row, events_[at]};
        for (const function_samples& sampled : row.functions) {
            std::string stack;
            if (sampled.frames.empty()) {
                append_varints(stack, {location_id(sampled.name)});
                add_stack(stack.append(path), splits, sampled.samples, 0);
            }
            for (const u32 innermost : sampled.frames) {
                if (sampling_.frames[innermost].samples == 0) continue;
                stack.clear();
                for (u32 at = innermost; at != no_caller; at = sampling_.frames[at].caller) {
                    const sampled_frame& frame = sampling_.frames[at];
                    append_varints(stack, {location_id(sampling_.names[frame.name], frame.address,
                                                       frame.module)});
                }
                add_stack(stack.append(path), splits, sampling_.frames[innermost].samples, 0);
            }
        }
        add_stack(path, splits, 0, row.calls);
    }

    /// For samples inside a path or, with none, for what is left to the path itself.
    void add_stack(std::string_view locations, function_split* splits, u64 samples, u64 calls) {
        std::string values;
        for (size_t at = 0; at < event_count_; ++at) {
            const u64 value = samples != 0 ? splits[at].next_share(samples) : splits[at].rest();
            append_varints(values, {std::min(value, largest_u64 / 2)}); // pprof's are signed
        }
        append_varints(values, {calls, samples});
        std::string message;
        append_nested(message, 1, locations);
        append_nested(message, 2, values);
        append_nested(out_, sample, message);
    }

    std::string& file_;
    std::string out_;
    const listing& report_;
    const sampling_summary& sampling_;
    size_t events_[max_events + 1] = {}; // those that have values
    size_t event_count_ = 0;
    name_numbers strings_;
    name_numbers functions_;
    name_numbers locations_;
};

PMC_DETAIL_END
