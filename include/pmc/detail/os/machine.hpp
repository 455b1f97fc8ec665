// What a report or a baseline says about the machine.
#pragma once

#include <pmc/detail/os/system_files.hpp>

PMC_DETAIL_BEGIN

#if defined(__x86_64__) || defined(_M_X64)
inline constexpr const char* architecture = "x86_64";
#elif defined(__aarch64__) || defined(_M_ARM64)
inline constexpr const char* architecture = "aarch64";
#elif defined(__i386__)
inline constexpr const char* architecture = "i386";
#elif defined(__arm__)
inline constexpr const char* architecture = "arm";
#elif defined(__riscv)
inline constexpr const char* architecture = "riscv";
#elif defined(__powerpc__)
inline constexpr const char* architecture = "powerpc";
#elif defined(__s390__)
inline constexpr const char* architecture = "s390";
#else
inline constexpr const char* architecture = "other";
#endif

struct machine_description {
    std::string cpu;
    std::string arch;
    std::string kernel;
};

inline machine_description describe_machine() {
    const std::string info = read_system_file("/proc/cpuinfo");
    machine_description machine{std::string{system_field(info, "model name")}, architecture,
                                read_system_file("/proc/sys/kernel/osrelease")};
    const std::string_view part = system_field(info, "CPU part");
    if (machine.cpu.empty() && !part.empty()) // arm64 gives numbers in place of a name
        append(machine.cpu,
               {"implementer ", system_field(info, "CPU implementer"), " part ", part});
    if (machine.cpu.empty()) machine.cpu = "unknown";
    return machine;
}

PMC_DETAIL_END
