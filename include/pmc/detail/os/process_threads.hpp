// The threads of a process.
#pragma once

#include <pmc/detail/os/system_files.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// The kernel's ids of a process's threads. Empty if the process has gone or is hidden.
inline std::vector<int> list_threads(int process) {
    std::vector<int> threads;
    for (const std::string& name : list_system_directory(concat({"/proc/", process, "/task"})))
        threads.push_back(static_cast<int>(std::strtol(name.c_str(), nullptr, 10)));
    return threads;
}

PMC_DETAIL_END
