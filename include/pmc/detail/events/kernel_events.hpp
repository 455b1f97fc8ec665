// Tracepoints and breakpoints.
#pragma once

#include <pmc/detail/events/terms.hpp>

PMC_DETAIL_BEGIN

/// The folder that lists tracepoints. Null if tracefs is not mounted or not readable.
inline const char* find_tracepoint_folder() {
    for (const char* folder : {"/sys/kernel/tracing/events/", "/sys/kernel/debug/tracing/events/"})
        if (!list_system_directory(folder).empty()) return folder;
    return nullptr;
}

/// Makes an event for each tracepoint that matches subsystem:name, which may end in modifiers.
/// False if there is no such subsystem.
inline bool read_tracepoints(event_draft& draft, std::string_view text, bool has_terms) {
    const char* folder = has_any(text, ":") ? find_tracepoint_folder() : nullptr;
    if (folder == nullptr) return false;
    const std::string_view wanted_subsystem = trim(take_until(text, ':'));
    const std::string_view wanted = trim(has_terms ? text : take_until(text, ':'));
    const bool pattern = has_any(wanted_subsystem, "*?") || has_any(wanted, "*?");
    spelling_guess guess{wanted};
    bool found = false;
    for (const std::string& subsystem : list_system_directory(folder)) {
        if (!matches_pattern(subsystem, wanted_subsystem)) continue;
        found = true;
        if (!has_terms) draft.modifiers = text;
        const std::string path = concat({folder, subsystem, '/'});
        for (const std::string& name : list_system_directory(path)) {
            u64 id = 0;
            if (!pattern) guess.consider(name);
            if (!matches_pattern(name, wanted)) continue;
            if (!read_integer(read_system_file(concat({path, name, "/id"})), id)) continue;
            if (!start_match(draft)) return true;
            event& made = draft.current();
            made.kind = event_kind::other;
            made.encodings[0] = {abi::type_tracepoint, 0, id};
            read_common_terms(draft);
            if (pattern)
                finish_match(draft, subsystem, ':', name);
            else
                finish_event(draft);
        }
    }
    if (found && draft.matches == 0) {
        blame_machine(draft);
        if (same_name(guess.best(), wanted))
            reject(draft, "cannot read the id of tracepoint", wanted, "tracefs usually needs root");
        reject_name(draft, "unknown tracepoint", wanted, guess,
                    "`perf list tracepoint` shows them");
        finish_event(draft);
    }
    return found;
}

/// Makes an event from what follows "mem:": address[/length][:access][:modifiers].
inline void read_breakpoint(event_draft& draft, std::string_view text) {
    constexpr u32 execute = 4;
    std::string_view length = take_until(text, ':');
    const bool has_length = has_any(length, "/");
    const std::string_view address = trim(take_until(length, '/'));
    event& made = draft.current();
    encoding& code = made.encodings[0];
    made.kind = event_kind::other;
    code.type = abi::type_breakpoint;
    for (text = trim(text); !text.empty(); text.remove_prefix(1)) {
        const char letter = to_lower(text[0]);
        if (letter != 'r' && letter != 'w' && letter != 'x') break;
        code.breakpoint_type |= letter == 'r' ? 1 : letter == 'w' ? 2 : execute;
    }
    draft.modifiers = text;
    if (code.breakpoint_type == 0) code.breakpoint_type = 3; // read and write
    code.config2 = code.breakpoint_type == execute ? sizeof(long) : 4;
    if (!read_integer(address, code.config1) || code.breakpoint_type > execute ||
        (has_length && !read_integer(trim(length), code.config2)) || code.config2 - 1 > 7)
        reject(draft, "bad breakpoint", draft.item.text,
               "write mem:ADDRESS[/LENGTH][:ACCESS], with 1 to 8 bytes and r, w, rw or x");
    finish_event(draft);
}

PMC_DETAIL_END
