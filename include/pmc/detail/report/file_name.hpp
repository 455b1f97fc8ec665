// From a path in PMC_OUTPUT to the file that this process writes.
#pragma once

#include <pmc/detail/report/destination.hpp>
#include <pmc/detail/report/output_file.hpp>

PMC_DETAIL_BEGIN

inline std::string host_name() {
#if PMC_DETAIL_HAS_PERF()
    char name[256] = {};
    if (::gethostname(name, sizeof name - 1) == 0) return name;
#endif
    return "unknown";
}

/// The value for %q{variable}. If there is none, the process id keeps processes' files apart.
inline std::string variable_in_path(const std::string& variable, int process) {
    const std::string_view value = environment_variable(variable.c_str());
    if (!value.empty()) return std::string{value};
    complain({"the report's path has %q{", variable, "}, but ", variable,
              " is not set; the process id, ", process, ", stands in for it"});
    return concat({process});
}

struct file_name {
    std::string path;
    bool has_process_id = false;
};

/// Fills in %p, %h and %q{VARIABLE}, as Valgrind does. Any other % stands for itself.
inline file_name expand_path(std::string_view pattern, int process) {
    file_name name;
    while (!pattern.empty()) {
        if (take_prefix(pattern, "%p")) {
            append(name.path, {process});
            name.has_process_id = true;
        } else if (take_prefix(pattern, "%h")) {
            name.path += host_name();
        } else if (has_any(pattern, "}") && take_prefix(pattern, "%q{")) {
            name.path += variable_in_path(std::string{trim(take_until(pattern, '}'))}, process);
        } else {
            if (pattern.substr(0, 2) == "%q")
                complain({"the report's path has %q without {VARIABLE}, so it is kept as it is"});
            name.path.push_back(pattern.front());
            pattern.remove_prefix(1);
        }
    }
    return name;
}

/// NAME.EXT becomes NAME.SUFFIX.EXT. A device or a pipe keeps its name.
inline void add_suffix(std::string& path, std::string_view suffix) {
    if (is_written_in_place(path)) return;
    const size_t extension = extension_of(path).size();
    path.insert(path.size() - (extension == 0 ? 0 : extension + 1), concat({'.', suffix}));
}

PMC_DETAIL_END
