// What about a machine can change the counts of one and the same program.
#pragma once

#include <pmc/detail/check/locked_file.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/os/system_files.hpp>

#include <algorithm>

PMC_DETAIL_BEGIN

inline bool has_word(std::string_view words, std::string_view word) noexcept {
    while (!words.empty())
        if (take_until(words, ' ') == word) return true;
    return false;
}

/// Whether a value of GLIBC_TUNABLES, such as glibc.cpu.hwcaps=-AVX2,-ERMS, hides a feature.
inline bool tunables_hide(std::string_view tunables, std::string_view feature) noexcept {
    while (!tunables.empty()) {
        std::string_view values = take_until(tunables, ':');
        if (take_until(values, '=') != "glibc.cpu.hwcaps") continue;
        while (!values.empty()) {
            const std::string_view value = take_until(values, ',');
            if (value.substr(0, 1) == "-" && same_name(value.substr(1), feature)) return true;
        }
    }
    return false;
}

/// Words for the C library's version, and for those of the CPU's features by which libraries choose
/// among routines. `with_model` adds the CPU's family and model, for events such as cycles.
inline scratch_string cpu_features(bool with_model) {
    constexpr std::string_view notable[] = {
        "ssse3",    "sse4_2",   "avx",  "avx2", "fma",  "bmi2",   "adx", "avx512f",
        "avx512bw", "avx512vl", "erms", "fsrm", "rtm",  "sha_ni", "aes", "vaes",
        "atomics",  "crc32",    "sha2", "sve",  "sve2", "mops"};
    scratch_string info(8192, '\0'); // enough for the first CPU
    const long size = read_file_start("/proc/cpuinfo", info.data(), info.size());
    info.resize(static_cast<size_t>(std::max(size, 0L)));

    scratch_string words;
    const std::string_view flags = system_field(info, "flags");
    const std::string_view present = flags.empty() ? system_field(info, "Features") : flags;
    for (const std::string_view feature : notable)
        if (has_word(present, feature) &&
            !tunables_hide(environment_variable("GLIBC_TUNABLES"), feature))
            append(words, {' ', feature});
    if (with_model && !system_field(info, "cpu family").empty())
        append(words, {" family-", system_field(info, "cpu family"), "-model-",
                       system_field(info, "model")});
#if defined(_CS_GNU_LIBC_VERSION)
    char library[32] = {};
    ::confstr(_CS_GNU_LIBC_VERSION, library, sizeof library);
    std::replace(std::begin(library), std::end(library), ' ', '-');
    append(words, {' ', library});
#endif
    return scratch_string{trim(words)};
}

/// The words of `these` that `those` lacks.
inline scratch_string words_only_in(std::string_view these, std::string_view those) {
    scratch_string only;
    while (!these.empty()) {
        const std::string_view word = take_until(these, ' ');
        if (!has_word(those, word)) append(only, {only.empty() ? "" : " ", word});
    }
    return only;
}

PMC_DETAIL_END
